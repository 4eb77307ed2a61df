#pragma once

#include <cstddef>

#include "shoal/context.hpp"
#include "src/scalar.hpp"

namespace shoal {

/// A copy between scattered blocks of one length and a packed array, on the context's device.
struct BlockMove {
  std::byte* scattered;
  /// These two count elements, as `length` does.
  Index stride;
  const Index* offsets;
  std::byte* packed;
  Index count;
  Index length;
  /// In bytes: 4, 8 or 16. Elements are aligned to 4.
  int element_size;
  bool gathers;
};

namespace cpu {
void move_blocks(const BlockMove& move);
}

namespace cuda {
void move_blocks(const Context& ctx, const BlockMove& move);
}

}  // namespace shoal
