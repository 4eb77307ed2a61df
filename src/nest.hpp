#pragma once

#include <array>
#include <cstdint>

#include "shoal/layout.hpp"
#include "src/scalar.hpp"

namespace shoal {

/// Strided axes that up to three operands share, as plain data that any backend's kernels can take.
/// Each operand has a track of strides, in elements.
struct Nest {
  static constexpr int kTracks = 3;
  /// One more than a view has, for the parts of complex numbers.
  static constexpr int kMaxAxes = kMaxRank + 1;
  using Offsets = std::array<Index, kTracks>;

  struct Axis {
    Index extent = 1;
    Offsets strides = {};
  };

  int rank = 0;
  /// Innermost first. Those from `rank` on have extent 1.
  std::array<Axis, kMaxAxes> axes = {};
  /// The offsets of the first position.
  Offsets origin = {};

  /// Adds an outer axis, unless its extent is 1.
  constexpr void add(const Axis& axis) {
    if (axis.extent != 1) axes[rank++] = axis;
  }

  /// The same positions in the memory order of one track, forwards, on as few axes as possible.
  [[nodiscard]] Nest ordered_by(int track) const;

  [[nodiscard]] constexpr Index count() const {
    Index product = 1;
    for (int axis = 0; axis < rank; ++axis) product *= axes[axis].extent;
    return product;
  }

  [[nodiscard]] constexpr Offsets offsets(Index position) const {
    Offsets result = origin;
    auto rest = static_cast<std::uint64_t>(position);
    for (int axis = 0; axis < rank; ++axis) {
      const auto extent = static_cast<std::uint64_t>(axes[axis].extent);
      const std::uint64_t outer = axis + 1 < rank ? rest / extent : 0;
      const auto coordinate = static_cast<Index>(rest - outer * extent);
      for (int track = 0; track < kTracks; ++track) {
        result[track] += coordinate * axes[axis].strides[track];
      }
      rest = outer;
    }
    return result;
  }
};

}  // namespace shoal
