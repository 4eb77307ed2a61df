#pragma once

#include <cstdint>

namespace shoal {

/// What an element's trip to memory costs, in steps of arithmetic.
inline constexpr double kWorkPerElement = 16;

/// Of factoring or inverting a block, which adds arithmetic in proportion to its size.
inline double block_work(std::int64_t n) {
  const auto size = static_cast<double>(n);
  return size * size * (kWorkPerElement + size);
}

}  // namespace shoal
