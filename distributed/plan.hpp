#pragma once

// Who sends what to whom. Plans are plain data, and know nothing of MPI or of memory.

#include <cstdint>
#include <optional>
#include <vector>

#include "shoal/distributed/distribution.hpp"
#include "src/tiling.hpp"

namespace shoal {

/// Elements of the whole tensor, never none, that go to or come from `peer`.
struct Message {
  int peer = 0;
  Box box;
};

/// Both messages are in flight at once, and complete before the next step starts.
struct Step {
  std::optional<Message> send = std::nullopt;
  std::optional<Message> receive = std::nullopt;
};

/// One rank's steps. Two ranks list the messages between them in the same order, and no plan
/// relies on a send being buffered.
using Plan = std::vector<Step>;

/// What all ranks know of a transfer.
struct Traffic {
  /// The whole tensor, packed with its axes in the order that messages use.
  Layout wire;
  Distribution distribution;
  int ranks = 1;
  /// The most elements in one message.
  std::int64_t message_limit = 1;
};

/// The part of a tensor that `rank` holds.
Box part_of(const Shape& shape, const Distribution& distribution, int rank);

/// The root sends each rank its part: directly if the tensor is split, and down a pipelined binary
/// tree if it is replicated.
Plan plan_scatter(const Traffic& traffic, int rank, int root);

/// Each rank sends its part to the root.
Plan plan_gather(const Traffic& traffic, int rank, int root);

/// Parts travel round a ring, each rank passing on what it has received.
Plan plan_all_gather(const Traffic& traffic, int rank);

}  // namespace shoal
