#include "distributed/placement.hpp"

#include <optional>
#include <vector>

#include "src/fail.hpp"

namespace shoal {
namespace {

/// An operand that is split along a batch axis.
struct Split {
  std::string_view name;
  const Sharded* operand;
  /// With the axis numbered as in the call's batch.
  Distribution in_batch;
  std::optional<int> input;
};

/// How many more batch axes the call has than an operand.
int missing_axes(const Geometry& geometry, const Sharded& operand, int core_rank) {
  return geometry.batch.rank() - (operand.shape().rank() - core_rank);
}

Distribution split_in_batch(const Op& op, const Geometry& geometry, std::string_view name,
                            const Sharded& operand, int core_rank) {
  const int axis = operand.distribution().axis() + missing_axes(geometry, operand, core_rank);
  if (axis >= geometry.batch.rank()) {
    fail(op.name,
         "{} is {}, which cuts through its {}; split it along a batch axis, or replicate it", name,
         to_string(operand), core_rank == 1 ? "vectors" : "matrices");
  }
  return operand.distribution().along(axis);
}

void check_counts(const Op& op, std::size_t inputs, std::size_t outputs) {
  if (inputs != op.inputs.size() || (outputs != 0 && outputs != op.outputs.size())) {
    fail(op.name, "takes {} input(s) and {} output(s), but got {} and {}", op.inputs.size(),
         op.outputs.size(), inputs, outputs);
  }
}

Geometry whole_geometry(const Op& op, std::span<const Sharded> inputs,
                        std::span<const Sharded> outputs, const Options& options) {
  check_counts(op, inputs.size(), outputs.size());
  const auto check_communicator = [&](const OperandSpec& spec, const Sharded& operand) {
    if (operand.communicator() != inputs[0].communicator()) {
      fail(op.name, "{} and {} belong to different Communicators", op.inputs[0].name, spec.name);
    }
  };
  SmallVector<Argument, kMaxOperands> arguments;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    check_communicator(op.inputs[i], inputs[i]);
    arguments.push_back({op.inputs[i].name, inputs[i].dtype(), inputs[i].shape()});
  }
  Geometry geometry = describe(op, arguments, options);
  for (int i = 0; i < std::ssize(outputs); ++i) {
    check_communicator(op.outputs[i], outputs[i]);
    if (outputs[i].shape() != geometry.output_shape(i)) {
      fail(op.name, "{} has shape {}, but must have shape {}", op.outputs[i].name,
           to_string(outputs[i].shape()), to_string(geometry.output_shape(i)));
    }
  }
  return geometry;
}

/// Outputs come first, because they cannot move.
std::vector<Split> find_splits(const Op& op, const Geometry& geometry,
                               std::span<const Sharded> inputs, std::span<const Sharded> outputs) {
  std::vector<Split> splits;
  const auto add = [&](std::string_view name, const Sharded& operand, int core_rank,
                       std::optional<int> input) {
    if (operand.distribution().is_replicated()) return;
    splits.push_back(
        {name, &operand, split_in_batch(op, geometry, name, operand, core_rank), input});
  };
  for (int i = 0; i < std::ssize(outputs); ++i) {
    add(op.outputs[i].name, outputs[i], geometry.output_cores[i].rank(), std::nullopt);
  }
  for (int i = 0; i < std::ssize(inputs); ++i) {
    add(op.inputs[i].name, inputs[i], geometry.input_core_ranks[i], i);
  }
  return splits;
}

/// The split that the batch takes. One along an axis of extent 1 is the last resort.
const Split* choose_leader(const std::vector<Split>& splits, const Shape& batch, bool allocates) {
  for (const Split& split : splits) {
    if (!split.input || split.in_batch.extent() != 1) return &split;
  }
  for (const Split& split : splits) {
    if (allocates && batch[split.in_batch.axis()] == 1) return &split;
  }
  return nullptr;
}

}  // namespace

Placement place(const Op& op, std::span<const Sharded> inputs, std::span<const Sharded> outputs,
                const Options& options) {
  Placement placement;
  placement.geometry = whole_geometry(op, inputs, outputs, options);
  const std::vector<Split> splits = find_splits(op, placement.geometry, inputs, outputs);
  const Split* const leader = choose_leader(splits, placement.geometry.batch, outputs.empty());
  const auto refuse = [&](std::string_view name, const Sharded& operand) {
    fail(op.name,
         "{} is {} and {} is {}, but they must be split alike along one batch axis; only "
         "inputs may be replicated instead",
         leader->name, to_string(*leader->operand), name, to_string(operand));
  };
  if (leader != nullptr) {
    placement.distribution = leader->in_batch;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].distribution() != leader->in_batch) refuse(op.outputs[i].name, outputs[i]);
    }
  }
  for (const Split& split : splits) {
    if (!split.input || split.in_batch == placement.distribution) continue;
    if (leader != nullptr && split.in_batch.extent() != 1) refuse(split.name, *split.operand);
    placement.to_replicate.push_back(*split.input);
  }
  return placement;
}

ConstView local_input(const Placement& placement, const Sharded& input, int position) {
  const auto& [geometry, distribution, to_replicate] = placement;
  const ConstView local = input.local();
  if (distribution.is_replicated() || !input.distribution().is_replicated()) return local;
  const int axis =
      distribution.axis() - missing_axes(geometry, input, geometry.input_core_ranks[position]);
  if (axis < 0 || local.shape()[axis] != distribution.extent()) return local;  // It broadcasts.
  const int rank = input.communicator().rank();
  return local.slice(axis, distribution.first(rank), distribution.last(rank));
}

}  // namespace shoal
