#pragma once

#include <cstdint>
#include <optional>

#include "src/npy/header.hpp"
#include "src/tiling.hpp"

namespace shoal::cli {

/// An array, as it lies across the index space that the work is cut in.
struct Operand {
  npy::Header header;
  /// The array's own axis for each axis of the space, if it has one. Its other axes are never cut.
  SmallVector<std::optional<int>, kMaxRank> axes;
  /// The memory that each element of a chunk takes, in all its copies.
  std::int64_t held_bytes = 0;

  /// The elements that belong to a box of the space.
  [[nodiscard]] Box box_for(const Box& chunk) const {
    Box box = whole_box(header.shape);
    for (int axis = 0; axis < axes.size(); ++axis) {
      if (!axes[axis]) continue;
      box.origin[*axes[axis]] = chunk.origin[axis];
      box.extents[*axes[axis]] = chunk.extents[axis];
    }
    return box;
  }

  [[nodiscard]] Shape shape_for(const Shape& tile) const {
    return box_for(whole_box(tile)).extents;
  }
};

/// An array whose first `rank` axes are the space.
inline Operand over_leading_axes(const npy::Header& header, int rank, std::int64_t held_bytes) {
  Operand operand{header, {}, held_bytes};
  for (int axis = 0; axis < rank; ++axis) operand.axes.push_back(axis);
  return operand;
}

}  // namespace shoal::cli
