#pragma once

// Who sends what to whom. Plans are plain data, and know nothing of MPI or of memory. Making one
// rank's plan takes time in proportion to the ranks plus its messages.

#include <cstdint>
#include <vector>

#include "distributed/holding.hpp"

namespace shoal {

/// Elements of the whole tensor, never none, that go to or come from `peer`.
struct Message {
  int peer = 0;
  Box box;
};

/// Messages that are in flight together. The two ends of each are in steps that have the same place
/// in one order of all ranks' steps, so no plan relies on a send being buffered.
struct Step {
  std::vector<Message> sends = {};
  std::vector<Message> receives = {};
  /// Stage 0 sends what the rank had at the start. A later one passes on what it has gained in the
  /// stages before, and so waits for them.
  std::int64_t stage = 0;
};

/// One rank's steps. Two ranks list the messages between them in the same order.
using Plan = std::vector<Step>;

/// What all ranks know of a transfer.
struct Traffic {
  /// The whole tensor, packed with its axes in the order that messages use.
  Layout wire;
  int ranks = 1;
  /// The most elements in one message.
  std::int64_t message_limit = 1;
  /// The most peers that a rank sends to in one step of an all-to-all.
  int fan = 1;
};

/// Gives each rank what it holds under `to` and lacks under `from`. No element reaches a rank
/// twice.
///
/// What every rank needs is passed on by those that have it: down a pipelined binary tree from a
/// root, and from parts in rounds that double what each rank has (Bruck's all-gather). Anything
/// else is one all-to-all.
Plan plan_move(const Traffic& traffic, const Holding& from, const Holding& to, int rank);

/// How many groups of ranks a level of a reduction merges.
inline constexpr int kReductionRadix = 8;

/// One level of a reduce-scatter. Before it, each of some neighbouring groups of ranks has its own
/// total spread over its members. After it, they are one such group.
struct ReductionLevel {
  /// Boxes are in a table that has one row for each group's total.
  Step step;
  /// This rank's piece of its group's row.
  Box held;
  /// The columns that it receives and combines.
  Box wanted;
};

/// Combines `count` elements of every rank, in an order that depends only on the number of ranks.
/// A few elements take a tree, since most pieces are then empty.
std::vector<ReductionLevel> plan_reduction(std::int64_t count, int ranks, int rank);

/// Where the last level leaves the total.
Distribution reduced_pieces(std::int64_t count, int ranks);

}  // namespace shoal
