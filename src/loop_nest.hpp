#pragma once

#include <array>
#include <cstddef>

#include "shoal/op.hpp"
#include "src/scalar.hpp"

namespace shoal {

/// Loops that visit several operands together, in an order of the library's choosing. It reduces
/// any number of strided axes to runs along one of them.
class LoopNest {
 public:
  /// Inputs, outputs, a status array and the position in the batch.
  static constexpr std::size_t kMaxTracks = 2 * kMaxOperands + 2;
  using Offsets = std::array<Index, kMaxTracks>;

  struct Axis {
    Index extent = 1;
    Offsets strides = {};
  };

  /// Axes may come in any order. They are sorted by their strides in track `leading_track`, and
  /// merged where every track allows it.
  void add_axis(const Axis& axis, int leading_track);

  /// Takes an axis out of the nest: the innermost one with at least `wanted_extent` steps, or else
  /// the longest. With no axes left it has extent 1.
  Axis take_inner_axis(Index wanted_extent);

  /// The number of positions on the axes that are left.
  [[nodiscard]] Index count() const;
  [[nodiscard]] Offsets offsets(Index position) const;

 private:
  Axis take(int place);
  void merge_neighbours();

  SmallVector<Axis, kMaxRank> axes_;  // Innermost first.
};

}  // namespace shoal
