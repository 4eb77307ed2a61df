#pragma once

// Moves tensors between ranks. Any strides will do, and they may differ by rank. The allocating
// forms keep the source's axis order in memory. All are complete when they return.

#include <cstdint>
#include <vector>

#include "shoal/distributed/sharded.hpp"
#include "shoal/split.hpp"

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

/// A copy of the tensor under another distribution. Each rank receives just what it lacks.
Sharded reshard(const Sharded& tensor, const Distribution& distribution);
/// The same into an existing tensor, with any distribution.
void reshard(const Sharded& tensor, const Sharded& into);

/// A copy with balanced counts along the same axis. A replicated tensor is returned as it is.
Sharded rebalance(const Sharded& tensor);

/// The sum, minimum or maximum of the ranks' arrays, element by element, with the same bits on all
/// ranks. NaN propagates, integers wrap, and complex numbers have only a sum.
Sharded all_reduce(const Communicator& comm, const LocalArray& own, Combine how = Combine::sum);
/// The same into each rank's array, which may be `own`.
void all_reduce(const Communicator& comm, const LocalArray& own, const LocalArray& total,
                Combine how = Combine::sum);

}  // namespace shoal
