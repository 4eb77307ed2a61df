#include "src/tiling.hpp"

#include <algorithm>
#include <cstdlib>

#include "src/scalar.hpp"

namespace shoal {

Box whole_box(const Shape& shape) {
  Box box{shape, shape};
  std::ranges::fill(box.origin, 0);
  return box;
}

Index index_in_whole(const Shape& shape, const Box& box, Index index) {
  Index position = 0;
  Index stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    position += (box.origin[axis] + index % box.extents[axis]) * stride;
    index /= box.extents[axis];
    stride *= shape[axis];
  }
  return position;
}

SmallVector<int, kMaxRank> axes_by_stride(const Strides& strides) {
  SmallVector<int, kMaxRank> axes;
  const auto length = [&](int axis) { return std::abs(strides[axis]); };
  for (int axis = strides.rank() - 1; axis >= 0; --axis) {
    int* const place = std::ranges::upper_bound(axes, length(axis), {}, length);
    axes.push_back(axis);
    std::rotate(place, axes.end() - 1, axes.end());
  }
  return axes;
}

Tiling::Tiling(const Box& whole, const Shape& tile) : whole_(whole), tile_(tile) {
  for (int axis = 0; axis < tile.rank(); ++axis) {
    grid_.push_back(ceil_div(whole.extents[axis], tile[axis]));
  }
}

Tiling Tiling::contiguous(const Box& whole, const Strides& strides, Index limit) {
  Shape tile = whole.extents;
  for (const int axis : axes_by_stride(strides)) {
    tile[axis] = std::max<Index>(std::min(tile[axis], limit), 1);
    limit /= tile[axis];
  }
  return {whole, tile};
}

Box Tiling::operator[](Index number) const {
  Box box = whole_;
  for (int axis = grid_.rank() - 1; axis >= 0; --axis) {
    const Index first = number % grid_[axis] * tile_[axis];
    number /= grid_[axis];
    box.origin[axis] += first;
    box.extents[axis] = std::min(tile_[axis], whole_.extents[axis] - first);
  }
  return box;
}

}  // namespace shoal
