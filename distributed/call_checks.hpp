#pragma once

// Checks of a sharded call, for use inside agree(). An op checks only the parts that it is given,
// and those may be buffers.

#include <span>

#include "distributed/placement.hpp"
#include "shoal/distributed/sharded.hpp"

namespace shoal {

/// Checks the whole shapes, and this rank's outputs. `outputs` is empty for an allocating call.
WholeCall checked_call(const Op& op, std::span<const Sharded> inputs,
                       std::span<const Sharded> outputs, const Options& options);

/// The ranks' status arrays as one tensor.
Sharded checked_status(const WholeCall& call, std::span<const Sharded> inputs,
                       std::span<const Sharded> outputs);

}  // namespace shoal
