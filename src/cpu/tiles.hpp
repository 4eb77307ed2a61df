#pragma once

// Cuts strided axes into boxes that fit in cache, and shares them among threads.

#include <omp.h>

#include <algorithm>
#include <array>
#include <initializer_list>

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

  /// Widens the tiles until they use several cache lines of the output at a time, and `run`
  /// elements of each source.
  void cross(int output, std::initializer_list<int> sources, Index run, Index element_size,
             Index most);

  /// Whether a track is denser along an axis that the tiles cut than along one further in.
  [[nodiscard]] bool transposes(int track) const;

  [[nodiscard]] Index count() const;

  /// The axes of a tile, with the nest's strides and an origin of zero.
  [[nodiscard]] Nest box(unsigned cuts = 0) const;

  /// Calls visit(tile, later tile) for tiles [first, last). The later one is that to prefetch.
  template <class Visit>
  void for_each_and_later(Index first, Index last, const Visit& visit) const {
    constexpr Index kAhead = 2;
    Starts starts = {};
    for (Index axis = 0, rest = first; rest > 0 && axis < nest_.rank; ++axis) {
      const Index along = ceil_div(nest_.axes[axis].extent, steps_[axis]);
      starts[axis] = rest % along * steps_[axis];
      rest /= along;
    }
    // They take turns. Copying one would wait for all stores before it, and those may be slow.
    std::array<Tile, 4> tiles;
    const auto slot = [&](Index number) -> Tile& { return tiles[number & 3]; };
    for (Index number = first - kAhead; number < last; ++number) {
      const Index later = std::min(number + kAhead, last - 1);
      if (later == number + kAhead) step(starts, slot(later));
      if (number >= first) visit(slot(number), slot(later));
    }
  }

  template <class Visit>
  void for_each(Index first, Index last, const Visit& visit) const {
    for_each_and_later(first, last, [&](const Tile& tile, const Tile&) { visit(tile); });
  }

 private:
  using Starts = std::array<Index, Nest::kMaxAxes>;

  /// Describes the tile at `starts`, and moves them on.
  void step(Starts& starts, Tile& tile) const {
    auto [first, second, third] = nest_.origin;
    Index count = 1;
    unsigned cuts = 0;
    bool carry = true;
    for (int axis = 0; axis < nest_.rank; ++axis) {
      const auto& [extent, strides] = nest_.axes[axis];
      const Index left = extent - starts[axis];
      first += starts[axis] * strides[0];
      second += starts[axis] * strides[1];
      third += starts[axis] * strides[2];
      count *= std::min(left, steps_[axis]);
      if (left < steps_[axis]) cuts |= 1U << axis;
      if (!carry) continue;
      carry = left <= steps_[axis];
      starts[axis] = carry ? 0 : starts[axis] + steps_[axis];
    }
    tile = {{first, second, third}, count, cuts};
  }

  /// Returns whether the tiles then span the axis. Vectors run along one that is `dense`.
  bool widen(int axis, Index wanted, Index most, bool dense);

  const Nest& nest_;
  std::array<Index, Nest::kMaxAxes> steps_;
};

/// Whether a track visits consecutive elements, in the order of the box's axes.
bool is_packed(const Nest& box, int track);

/// The elements that one track visits, as track 0 of a nest in their order in memory.
Nest track_alone(const Nest& nest, int track);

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
