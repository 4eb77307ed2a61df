#pragma once

// Cuts an index space into boxes, so that messages and file transfers have a bounded size.

#include <cstdint>

#include "shoal/view.hpp"

namespace shoal {

/// The coordinates from `origin` up to, but not including, `origin + extents`.
struct Box {
  Shape origin;
  Shape extents;

  friend bool operator==(const Box&, const Box&) = default;
};

Box whole_box(const Shape& shape);

/// The row-major position in `shape` of the element that has row-major position `index` in `box`.
std::int64_t index_in_whole(const Shape& shape, const Box& box, std::int64_t index);

/// The elements of `box`, given a view whose first element has the coordinates `origin`.
template <class Void>
BasicView<Void> view_of(const Box& box, BasicView<Void> view, const Shape& origin) {
  for (int axis = 0; axis < view.rank(); ++axis) {
    const std::int64_t first = box.origin[axis] - origin[axis];
    view = view.slice(axis, first, first + box.extents[axis]);
  }
  return view;
}

/// The axes, from the shortest stride to the longest.
SmallVector<int, kMaxRank> axes_by_stride(const Strides& strides);

/// A box cut into tiles of one shape, numbered in row-major order. Those at its ends are smaller.
class Tiling {
 public:
  /// Every extent of `tile` is at least 1.
  Tiling(const Box& whole, const Shape& tile);

  /// The largest tiles of at most `limit` elements that are contiguous if `whole` is packed with
  /// its axes in the order of `strides`.
  static Tiling contiguous(const Box& whole, const Strides& strides, std::int64_t limit);

  [[nodiscard]] const Shape& tile() const { return tile_; }
  [[nodiscard]] std::int64_t count() const { return grid_.count(); }
  [[nodiscard]] Box operator[](std::int64_t number) const;

 private:
  Box whole_;
  Shape tile_;
  Shape grid_;
};

}  // namespace shoal
