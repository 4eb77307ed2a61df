#pragma once

// Variables and calls by name, on sharded tensors.

#include <algorithm>

#include "shoal/distributed/ops.hpp"
#include "shoal/op_call.hpp"

namespace shoal {

/// A sharded call is given all of its outputs or none. If it allocates them and matrices fail, they
/// are lost unless there is a status array.
template <>
struct Executor<Sharded> {
  static void run(const Op& op, std::span<const Sharded> inputs,
                  std::span<std::optional<Sharded>> outputs, const Options& options) {
    std::vector<Sharded> given;
    for (const std::optional<Sharded>& output : outputs) {
      if (output) given.push_back(*output);
    }
    if (!given.empty()) return shoal::apply(op, inputs, given, options);
    std::ranges::copy(shoal::apply(op, inputs, options), outputs.begin());
  }
  static bool is_on_gpu() { return false; }
};

using ShardedSpace = BasicVariableSpace<Sharded>;
using ShardedOpCall = BasicOpCall<Sharded>;

}  // namespace shoal
