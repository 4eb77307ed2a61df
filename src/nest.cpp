#include "src/nest.hpp"

#include <algorithm>
#include <utility>

namespace shoal {

Nest Nest::ordered_by(int track) const {
  Nest result = *this;
  const auto stride = [&](const Axis& axis) { return axis.strides[track]; };
  Axis* const first = result.axes.data();
  for (Axis* axis = first; axis != first + rank; ++axis) {
    if (stride(*axis) < 0) {
      for (int i = 0; i < kTracks; ++i) {
        result.origin[i] += (axis->extent - 1) * axis->strides[i];
        axis->strides[i] = -axis->strides[i];
      }
    }
    std::rotate(std::ranges::upper_bound(first, axis, stride(*axis), {}, stride), axis, axis + 1);
  }
  result.rank = std::min(rank, 1);
  for (int i = 1; i < rank; ++i) {
    const Axis outer = std::exchange(first[i], {});
    Axis& inner = first[result.rank - 1];
    const auto continues = [&](Index step, Index next) { return step * inner.extent == next; };
    if (std::ranges::equal(inner.strides, outer.strides, continues)) {
      inner.extent *= outer.extent;
    } else {
      result.add(outer);
    }
  }
  return result;
}

}  // namespace shoal
