#include "src/loop_nest.hpp"

#include <algorithm>
#include <cstdlib>

namespace shoal {

void LoopNest::add_axis(const Axis& axis, int leading_track) {
  if (axis.extent == 1) return;
  const auto step = [&](const Axis& of) { return std::abs(of.strides[leading_track]); };
  Axis* place = std::ranges::lower_bound(axes_, step(axis), {}, step);
  axes_.push_back(axis);
  std::rotate(place, axes_.end() - 1, axes_.end());
  merge_neighbours();
}

void LoopNest::merge_neighbours() {
  for (int outer = axes_.size() - 1; outer > 0; --outer) {
    Axis& inner = axes_[outer - 1];
    const auto continues = [&](Index step, Index next) { return step * inner.extent == next; };
    if (std::ranges::equal(inner.strides, axes_[outer].strides, continues)) {
      inner.extent *= take(outer).extent;
    }
  }
}

LoopNest::Axis LoopNest::take(int place) {
  if (axes_.empty()) return {};
  const Axis axis = axes_[place];
  std::copy(axes_.begin() + place + 1, axes_.end(), axes_.begin() + place);
  axes_.pop_back();
  return axis;
}

LoopNest::Axis LoopNest::take_inner_axis(Index wanted_extent) {
  const auto capped = [&](const Axis& axis) { return std::min(axis.extent, wanted_extent); };
  return take(static_cast<int>(std::ranges::max_element(axes_, {}, capped) - axes_.begin()));
}

Index LoopNest::count() const {
  Index count = 1;
  for (const Axis& axis : axes_) count *= axis.extent;
  return count;
}

LoopNest::Offsets LoopNest::offsets(Index position) const {
  Offsets offsets = {};
  for (const Axis& axis : axes_) {
    const Index coordinate = position % axis.extent;
    position /= axis.extent;
    for (std::size_t track = 0; track < kMaxTracks; ++track) {
      offsets[track] += coordinate * axis.strides[track];
    }
  }
  return offsets;
}

}  // namespace shoal
