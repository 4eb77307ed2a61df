#pragma once

// Copies between any two sets of strides, for boxes that fit in cache.

#include <cstddef>
#include <optional>

#include "shoal/context.hpp"
#include "src/cpu/lookahead.hpp"
#include "src/cpu/tiles.hpp"

namespace shoal::cpu {

/// A copy that is planned once, and then made at any addresses.
class Move {
 public:
  /// The tracks of a box.
  static constexpr int kTo = 0;
  static constexpr int kFrom = 1;

  /// Two axes, with strides in bytes. Columns are the destination's densest.
  struct Plane {
    Nest::Axis columns;
    Nest::Axis rows;
    /// Whether zeros may be written between the end of a row and the start of the next.
    bool is_padded = false;
  };
  using Kernel = void (*)(const std::byte* from, std::byte* to, const Plane& plane,
                          Lookahead& ahead);

  /// `box` is not empty, and its third track is ignored.
  Move(InstructionSet set, std::size_t element_size, const Nest& box, bool is_padded = false);

  /// From one track of a box to packed memory, and the reverse.
  static Move gather(InstructionSet set, std::size_t element_size, const Nest& box, int track);
  static Move scatter(InstructionSet set, std::size_t element_size, const Nest& box, int track);

  void operator()(const void* from, void* to, Lookahead& ahead) const {
    repeat(outer_.rank, static_cast<const std::byte*>(from) + outer_.origin[kFrom],
           static_cast<std::byte*>(to) + outer_.origin[kTo], ahead);
  }

  void operator()(const void* from, void* to) const {
    Lookahead none;
    (*this)(from, to, none);
  }

 private:
  void repeat(int rank, const std::byte* from, std::byte* to, Lookahead& ahead) const;

  Plane plane_;
  Nest outer_;
  Kernel kernel_;
};

/// The best kernel for a plane.
Move::Kernel plane_kernel(InstructionSet set, Index element_size, const Move::Plane& plane);

/// Keeps what was planned for whole tiles, and for the latest one that was cut short.
template <class Plan>
class PlanPerShape {
 public:
  template <class Make>
  const Plan& get(unsigned cuts, const Make& make) {
    std::optional<Plan>& plan = cuts == 0 ? whole_ : cut_;
    if (!plan || (cuts != 0 && cuts != cuts_)) plan.emplace(make());
    if (cuts != 0) cuts_ = cuts;
    return *plan;
  }

 private:
  std::optional<Plan> whole_;
  std::optional<Plan> cut_;
  unsigned cuts_ = 0;
};

}  // namespace shoal::cpu
