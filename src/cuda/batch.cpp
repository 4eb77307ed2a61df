#include "src/cuda/batch.hpp"

#include <algorithm>
#include <cstdlib>

namespace shoal::cuda {

Batch::Batch(const Call& call) : call_(call), shape_(call.geometry.batch) {
  for (int axis = shape_.rank() - 1; axis >= 0; --axis) axes_.push_back(axis);
  std::ranges::sort(axes_, {}, [&](int axis) { return std::abs(call.outputs[0].strides()[axis]); });
}

Matrices<std::int32_t> Batch::status() const {
  if (!call_.options.status) return {};
  return matrices<std::int32_t>(*call_.options.status, 0);
}

Index Batch::row_major_index(Index position) const { return offsets(Layout(shape_), 0)(position); }

OffsetMap Batch::offsets(const Layout& layout, int core_rank) const {
  OffsetMap map;
  if (layout.count() == 0) return map;
  const int missing_axes = shape_.rank() - (layout.rank() - core_rank);
  for (const int axis : axes_) {
    const int own = axis - missing_axes;
    map.add_outer_axis(shape_[axis], own >= 0 && layout.extent(own) > 1 ? layout.stride(own) : 0);
  }
  return map;
}

}  // namespace shoal::cuda
