#pragma once

// Moves tensors between ranks. Any strides will do, and they may differ by rank. The allocating
// forms keep the source's axis order in memory. All are complete when they return.

#include <cstdint>
#include <vector>

#include "shoal/distributed/sharded.hpp"

namespace shoal {

struct ScatterOptions {
  int axis = 0;
  /// One for each rank, adding up to the axis's extent. Balanced if empty.
  std::vector<std::int64_t> counts = {};
};

/// Splits the root's array over the ranks. The other ranks' `whole` is ignored.
Sharded scatter(const Communicator& comm, const LocalArray& whole, int root,
                const ScatterOptions& options = {});
/// The same into an existing tensor, with any distribution.
void scatter(const LocalArray& whole, const Sharded& into, int root);

/// Gives every rank a copy of the root's array. The other ranks' `whole` is ignored.
Sharded broadcast(const Communicator& comm, const LocalArray& whole, int root);
/// Overwrites every rank's copy of a replicated tensor with the root's.
void broadcast(const Sharded& replicated, int root);

/// The whole tensor on the root. The other ranks get a tensor with no elements.
Tensor gather(const Sharded& tensor, int root);
/// The same into the root's array. The other ranks' `whole` is ignored.
void gather(const Sharded& tensor, const LocalArray& whole, int root);

/// The whole tensor on every rank.
Tensor all_gather(const Sharded& tensor);
/// The same into each rank's array. The rank's part may already be in its place in `whole`.
void all_gather(const Sharded& tensor, const LocalArray& whole);

}  // namespace shoal
