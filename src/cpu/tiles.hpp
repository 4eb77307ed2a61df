#pragma once

// Cuts strided axes into boxes that fit in cache, and shares them among threads.

#include <omp.h>

#include <algorithm>
#include <array>

#include "shoal/context.hpp"
#include "src/cpu/masked_traps.hpp"
#include "src/nest.hpp"

namespace shoal::cpu {

struct Tile {
  Nest::Offsets offsets;
  Index count;
  /// One bit for each axis on which the tile is cut short. Equal bits mean equal shapes.
  unsigned cuts;
};

class Tiles {
 public:
  /// Starts with tiles of one position. The nest is not empty, and must outlive this.
  explicit Tiles(const Nest& nest) : nest_(nest) { steps_.fill(1); }

  /// Widens the tiles along a track's densest axes, until they hold `run` of its neighbours or
  /// `most` positions.
  void follow(int track, Index run, Index most);

  /// Widens the tiles to at most `most` positions, innermost axis first.
  void fill(Index most);

  /// Whether a track's densest axis is not the innermost one.
  [[nodiscard]] bool transposes(int track) const;

  [[nodiscard]] Index count() const;

  /// The axes of a tile, with the nest's strides and an origin of zero.
  [[nodiscard]] Nest box(unsigned cuts = 0) const;

  /// Calls visit(tile) for tiles [first, last).
  template <class Visit>
  void for_each(Index first, Index last, const Visit& visit) const {
    std::array<Index, Nest::kMaxAxes> starts = {};
    for (Index axis = 0, rest = first; rest > 0 && axis < nest_.rank; ++axis) {
      const Index along = ceil_div(nest_.axes[axis].extent, steps_[axis]);
      starts[axis] = rest % along * steps_[axis];
      rest /= along;
    }
    for (Index number = first; number < last; ++number) {
      Tile tile{nest_.origin, 1, 0};
      bool carry = true;
      for (int axis = 0; axis < nest_.rank; ++axis) {
        const auto& [extent, strides] = nest_.axes[axis];
        const Index left = extent - starts[axis];
        for (int i = 0; i < Nest::kTracks; ++i) tile.offsets[i] += starts[axis] * strides[i];
        tile.count *= std::min(left, steps_[axis]);
        if (left < steps_[axis]) tile.cuts |= 1U << axis;
        if (!carry) continue;
        carry = left <= steps_[axis];
        starts[axis] = carry ? 0 : starts[axis] + steps_[axis];
      }
      visit(tile);
    }
  }

 private:
  /// Returns whether the tiles then span the axis.
  bool widen(int axis, Index wanted, Index most);

  const Nest& nest_;
  std::array<Index, Nest::kMaxAxes> steps_;
};

/// Whether a track visits consecutive elements, in the order of the box's axes.
bool is_packed(const Nest& box, int track);

/// The threads worth waking for work that takes as long as moving `bytes`.
int threads_for(const Context& ctx, Index bytes);

/// Calls work(first, last) once on each thread, for equal shares of [0, count).
template <class Work>
void share_out(int threads, Index count, const Work& work) {
  if (threads == 1 || count <= 1) {
    const MaskedTraps masked;
    work(Index{0}, count);
    return;
  }
#pragma omp parallel num_threads(threads)
  {
    const MaskedTraps masked;
    const Index share = ceil_div<Index>(count, omp_get_num_threads());
    const Index first = std::min(count, share * omp_get_thread_num());
    work(first, std::min(count, first + share));
  }
}

}  // namespace shoal::cpu
