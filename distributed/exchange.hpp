#pragma once

// Carries out a plan on this rank's memory.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "distributed/plan.hpp"
#include "distributed/state.hpp"
#include "shoal/tensor.hpp"

namespace shoal {

/// `view`, which is part of `owner` and keeps it alive.
template <class Void>
Tensor within(const Tensor& owner, const BasicView<Void>& view) {
  return Tensor(view, std::make_shared<const Tensor>(owner));
}

/// Memory that holds a box of the whole tensor, starting at the coordinates `origin`.
struct Window {
  Tensor memory;
  Shape origin;

  [[nodiscard]] Box box() const { return {origin, memory.shape()}; }
  [[nodiscard]] ConstView read(const Box& part) const {
    return part == box() ? memory.const_view() : view_of(part, memory.const_view(), origin);
  }
  [[nodiscard]] View write(const Box& part) const {
    return part == box() ? memory.view() : view_of(part, memory.view(), origin);
  }
};

/// A plan and the memory that it works on. A rank that has nothing at one end has no window there.
struct Exchange {
  const Plan& plan;
  /// The order of axes in messages.
  const Strides& order;
  const std::optional<Window>& source;
  const std::optional<Window>& target;
  /// Whether the elements that both windows hold are copied.
  bool copies_what_stays = true;
};

/// What the ranks of `comm` know of a transfer of a tensor that is packed as `wire`.
Traffic traffic_of(const Communicator& comm, DType dtype, const Layout& wire);

/// Allocates all that carry_out() needs. Not collective.
void reserve_packing(const Communicator& comm, const Exchange& exchange);

/// Messages that are contiguous in a window
/// are not packed, unless they are staged. Packing overlaps with the messages of the step before,
/// and `meanwhile` runs while the first are in flight. Call it inside in_step().
void carry_out(const Communicator& comm, std::string_view op, const Exchange& exchange,
               const std::function<void()>& meanwhile = {});

/// Runs `work`, which uses the transport. If it throws, the ranks can no longer agree: the others
/// are told the cause, the transport is abandoned, and the communicator is unusable.
void in_step(const Communicator& comm, std::string_view op, const std::function<void()>& work);

}  // namespace shoal
