#pragma once

#include <cstddef>

#include "src/cuda/offset_map.hpp"
#include "src/cuda/runtime.hpp"

namespace shoal {
template <class Void>
class BasicView;
}

namespace shoal::cuda {

/// A table of elements in device memory. Offsets count elements.
struct Table {
  void* data;
  OffsetMap rows;
  OffsetMap cols;
  /// Whether neighbours in a column are closer than neighbours in a row.
  bool columnwise;
};

/// Copies `rows` by `cols` elements, reading and writing each side in its own best order. An
/// element is 1, 4, 8 or 16 bytes. One of 8 or 16 need only be aligned to half of that.
void copy_table(const Queue& queue, const Table& from, const Table& to, Index rows, Index cols,
                std::size_t element_size);

/// The views are not empty, have one shape and dtype, and do not overlap.
void copy_on_device(const Queue& queue, const BasicView<const void>& from,
                    const BasicView<void>& to);

}  // namespace shoal::cuda
