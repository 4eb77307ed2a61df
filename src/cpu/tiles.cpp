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

bool Tiles::widen(int axis, Index wanted, Index most, bool dense) {
  Index others = 1;
  for (int i = 0; i < nest_.rank; ++i) others *= i == axis ? 1 : steps_[i];
  const Index extent = nest_.axes[axis].extent;
  Index step = std::min({wanted, extent, most / others});
  if (step < extent) {  // Whole vectors leave the loops no tails.
    Index multiple = kCacheLine / std::gcd(dense ? 1 : others, Index{kCacheLine});
    while (multiple > std::max<Index>(step, 1)) multiple /= 2;
    if (dense || multiple * others % 16 == 0) step -= step % multiple;
  }
  steps_[axis] = std::max(steps_[axis], step);
  return steps_[axis] == extent;
}

void Tiles::follow(int track, Index run, Index most) {
  int axis = next_densest_axis(nest_, track, 0);
  while (axis >= 0 && run > 1 && widen(axis, run, most, true)) {
    run = ceil_div(run, steps_[axis]);
    axis = next_densest_axis(nest_, track, std::abs(nest_.axes[axis].strides[track]));
  }
}

void Tiles::fill(Index most) {
  for (int axis = 0; axis < nest_.rank; ++axis) {
    if (!widen(axis, most, most, axis == 0 || steps_[axis] > 1)) break;
  }
}

void Tiles::cross(int output, std::initializer_list<int> sources, Index run, Index element_size,
                  Index most) {
  // In small tiles, reading and writing alternate often enough to overlap.
  constexpr Index kEnoughBytes = 4096;
  const Index wanted = element_size == 1 ? 128 : (element_size == 16 ? 32 : 64);
  // Whole rows of the output adjoin. Cut ones would each end in a part of a cache line.
  const Index row = nest_.axes[0].extent;
  const bool takes_rows = row * std::max<Index>(kCacheLine / element_size, 16) <= most;
  follow(output, takes_rows ? std::max(row, wanted) : wanted, most);
  for (const int source : sources) follow(source, run, most);
  fill(kEnoughBytes / element_size);
}

bool Tiles::transposes(int track) const {
  Index widest = 0;
  for (int axis = 0; axis < nest_.rank; ++axis) {
    const Index stride = std::abs(nest_.axes[axis].strides[track]);
    if (stride > 0 && stride < widest && steps_[axis] < nest_.axes[axis].extent) return true;
    widest = std::max(widest, stride);
  }
  return false;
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

Nest track_alone(const Nest& nest, int track) {
  Nest alone;
  alone.origin[0] = nest.origin[track];
  for (const auto& [extent, strides] : nest.axes) {
    if (strides[track] != 0) alone.add({extent, {strides[track]}});
  }
  return alone.ordered_by(0);
}

int threads_for(const Context& ctx, Index bytes) {
  constexpr Index kBytesPerThread = 1 << 19;
  if (bytes < 2 * kBytesPerThread) return 1;
  return static_cast<int>(std::min<Index>(bytes / kBytesPerThread, ctx.threads()));
}

}  // namespace shoal::cpu
