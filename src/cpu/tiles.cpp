#include "src/cpu/tiles.hpp"

#include <cstdlib>
#include <numeric>

namespace shoal::cpu {
namespace {

/// The axis with the smallest stride above `floor`, or -1.
int next_densest_axis(const Nest& nest, int track, Index floor) {
  const auto stride = [&](int axis) { return std::abs(nest.axes[axis].strides[track]); };
  int best = -1;
  for (int axis = 0; axis < nest.rank; ++axis) {
    if (stride(axis) > floor && (best < 0 || stride(axis) < stride(best))) best = axis;
  }
  return best;
}

}  // namespace

bool Tiles::widen(int axis, Index wanted, Index most) {
  Index others = 1;
  for (int i = 0; i < nest_.rank; ++i) others *= i == axis ? 1 : steps_[i];
  const Index extent = nest_.axes[axis].extent;
  Index step = std::min({wanted, extent, most / others});
  if (step < extent) {  // Whole vectors leave the loops no tails.
    Index multiple = kCacheLine / std::gcd(axis == 0 ? 1 : others, Index{kCacheLine});
    while (multiple > std::max<Index>(step, 1)) multiple /= 2;
    step -= step % multiple;
  }
  steps_[axis] = std::max(steps_[axis], step);
  return steps_[axis] == extent;
}

void Tiles::follow(int track, Index run, Index most) {
  int axis = next_densest_axis(nest_, track, 0);
  while (axis >= 0 && run > 1 && widen(axis, run, most)) {
    run = ceil_div(run, steps_[axis]);
    axis = next_densest_axis(nest_, track, std::abs(nest_.axes[axis].strides[track]));
  }
}

void Tiles::fill(Index most) {
  for (int axis = 0; axis < nest_.rank; ++axis) {
    if (!widen(axis, most, most)) break;
  }
}

bool Tiles::transposes(int track) const {
  const int densest = next_densest_axis(nest_, track, 0);
  return std::ranges::any_of(nest_.axes.begin(), nest_.axes.begin() + std::max(densest, 0),
                             [&](const Nest::Axis& axis) { return axis.strides[track] != 0; });
}

Index Tiles::count() const {
  Index product = 1;
  for (int axis = 0; axis < nest_.rank; ++axis) {
    product *= ceil_div(nest_.axes[axis].extent, steps_[axis]);
  }
  return product;
}

Nest Tiles::box(unsigned cuts) const {
  Nest box;
  for (int axis = 0; axis < nest_.rank; ++axis) {
    const auto& [extent, strides] = nest_.axes[axis];
    box.add({(cuts >> axis & 1) != 0 ? extent % steps_[axis] : steps_[axis], strides});
  }
  return box;
}

bool is_packed(const Nest& box, int track) {
  Index expected = 1;
  for (int axis = 0; axis < box.rank; ++axis) {
    if (box.axes[axis].strides[track] != expected) return false;
    expected *= box.axes[axis].extent;
  }
  return true;
}

int threads_for(const Context& ctx, Index bytes) {
  constexpr Index kBytesPerThread = 1 << 19;
  if (bytes < 2 * kBytesPerThread) return 1;
  return static_cast<int>(std::min<Index>(bytes / kBytesPerThread, ctx.threads()));
}

}  // namespace shoal::cpu
