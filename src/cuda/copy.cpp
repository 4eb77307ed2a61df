#include "src/cuda/copy.hpp"

#include <algorithm>
#include <cstdlib>

#include "shoal/view.hpp"

namespace shoal::cuda {
namespace {

struct Axis {
  Index extent;
  Index from_stride;
  Index to_stride;
};

/// A run this long fills a warp's accesses.
constexpr Index kLongRun = 32;

}  // namespace

void copy_on_device(const Queue& queue, const ConstView& from, const View& to) {
  const std::size_t size = size_of(from.dtype());
  if (from.layout() == to.layout() &&
      to.layout() == Layout::packed_like(to.shape(), to.strides())) {
    queue.copy(to.data(), from.data(), static_cast<std::size_t>(to.count()) * size);
    return;
  }
  SmallVector<Axis, kMaxRank> axes;
  for (int axis = 0; axis < to.rank(); ++axis) {
    if (to.shape()[axis] == 1) continue;
    axes.push_back({to.shape()[axis], from.strides()[axis], to.strides()[axis]});
  }
  const auto read_step = [](const Axis& axis) { return std::abs(axis.from_stride); };
  std::ranges::make_heap(axes, {}, [](const Axis& axis) { return std::abs(axis.to_stride); });
  std::ranges::sort_heap(axes, {}, [](const Axis& axis) { return std::abs(axis.to_stride); });

  // Columns are the axes that are innermost in the destination. If the source has another axis
  // innermost, that one starts the rows.
  Axis* const densest = std::ranges::min_element(axes, {}, read_step);
  const bool transposes = densest != axes.begin();
  Table source{const_cast<void*>(from.data()), {}, {}, transposes};
  Table target{to.data(), {}, {}, false};
  Index cols = 1;
  Axis* axis = axes.begin();
  for (; axis != axes.end() && cols < kLongRun && !(transposes && axis == densest); ++axis) {
    source.cols.add_outer_axis(axis->extent, axis->from_stride);
    target.cols.add_outer_axis(axis->extent, axis->to_stride);
    cols *= axis->extent;
  }
  for (; axis != axes.end(); ++axis) {
    if (transposes) std::swap(*axis, *std::ranges::min_element(axis, axes.end(), {}, read_step));
    source.rows.add_outer_axis(axis->extent, axis->from_stride);
    target.rows.add_outer_axis(axis->extent, axis->to_stride);
  }
  copy_table(queue, source, target, to.count() / cols, cols, size);
}

}  // namespace shoal::cuda
