#pragma once

// Decides which rank computes which matrices of a sharded call. It reads only what all ranks know,
// so all decide alike.

#include <span>

#include "shoal/distributed/sharded.hpp"
#include "shoal/op.hpp"

namespace shoal {

struct Placement {
  /// Of the whole call.
  Geometry geometry;
  /// Of the batch, and so of every output.
  Distribution distribution = Distribution::replicated();
  /// The inputs that one rank holds and all need.
  SmallVector<int, kMaxOperands> to_replicate;
};

/// `outputs` is empty for an allocating call. Throws if the operands would need resharding.
Placement place(const Op& op, std::span<const Sharded> inputs, std::span<const Sharded> outputs,
                const Options& options);

/// What this rank reads of an input that is split like the batch, or replicated.
ConstView local_input(const Placement& placement, const Sharded& input, int position);

}  // namespace shoal
