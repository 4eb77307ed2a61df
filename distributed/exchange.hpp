#pragma once

// Carries out a plan on this rank's memory.

#include <cstdint>
#include <string_view>

#include "distributed/plan.hpp"
#include "shoal/distributed/communicator.hpp"
#include "shoal/tensor.hpp"

namespace shoal {

/// Memory that holds a box of the whole tensor, starting at the coordinates `origin`.
struct Window {
  Tensor memory;
  Shape origin;
};

/// This rank's proposal for the order of axes in messages. The highest vote is that of a rank
/// whose strides say most, and any is correct: a good one only saves packing.
std::int64_t vote_for_order(const Layout& layout);

/// `shape`, packed in the order that a vote stands for.
Layout layout_from_vote(const Shape& shape, std::int64_t vote);

/// Allocates all that carry_out() needs for a tensor of this size. Not collective.
void reserve_packing(const Communicator& comm, DType dtype, const Shape& shape);

/// Sends from `window` and receives into it. Messages that are contiguous there are not copied.
void carry_out(const Communicator& comm, std::string_view op, const Plan& plan, const Layout& wire,
               const Window& window);

}  // namespace shoal
