#include "distributed/call_checks.hpp"

#include "distributed/checks.hpp"
#include "distributed/holding.hpp"
#include "distributed/state.hpp"
#include "src/fail.hpp"
#include "src/overlap.hpp"

namespace shoal {
namespace {

void check_form(const Op& op, std::string_view name, DType dtype, const Shape& shape,
                DType right_dtype, const Shape& right_shape) {
  if (dtype != right_dtype) {
    fail(op.name, "{} is {}, but must be {}", name, name_of(dtype), name_of(right_dtype));
  }
  if (shape != right_shape) {
    fail(op.name, "{} has shape {}, but must have shape {}", name, to_string(shape),
         to_string(right_shape));
  }
}

/// Checks something that is written against the inputs and the outputs before it.
void check_written(const Op& op, const OperandSpec& spec, const Sharded& written,
                   std::span<const Sharded> inputs, std::span<const Sharded> earlier) {
  check_target(op.name, written.local(), spec.name);
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Sharded& input = inputs[i];
    const bool may_be_input = spec.in_place_of == i ||
                              (spec.in_place_of && spec.axes.empty() && op.inputs[i].axes.empty());
    if (may_be_input && is_same_memory(input.local(), written.local()) &&
        input.distribution() == written.distribution()) {
      continue;
    }
    if (may_overlap(input.local(), written.local())) {
      fail(op.name, "{0} overlaps {1}; it must be {2}separate from {1}", spec.name,
           op.inputs[i].name, may_be_input ? "exactly the same elements, or " : "");
    }
  }
  for (std::size_t i = 0; i < earlier.size(); ++i) {
    if (may_overlap(earlier[i].local(), written.local())) {
      fail(op.name, "{} overlaps {}", spec.name, op.outputs[i].name);
    }
  }
}

}  // namespace

WholeCall checked_call(const Op& op, std::span<const Sharded> inputs,
                       std::span<const Sharded> outputs, const Options& options) {
  if (std::ssize(inputs) < required_inputs(op) || inputs.size() > op.inputs.size() ||
      (!outputs.empty() && outputs.size() != op.outputs.size())) {
    fail(op.name, "takes {} input(s) and {} output(s), but got {} and {}", op.inputs.size(),
         op.outputs.size(), inputs.size(), outputs.size());
  }
  const Communicator& comm = inputs.front().communicator();
  const auto distribution_of = [&](const OperandSpec& spec, const Sharded& operand) {
    if (operand.communicator() != comm) {
      fail(op.name, "{} and {} belong to different Communicators", op.inputs[0].name, spec.name);
    }
    return operand.distribution();
  };
  std::vector<Argument> arguments;
  std::vector<Distribution> distributions;
  arguments.reserve(inputs.size());
  distributions.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    distributions.push_back(distribution_of(op.inputs[i], inputs[i]));
    arguments.push_back({op.inputs[i].name, inputs[i].dtype(), inputs[i].shape()});
  }
  WholeCall call{op, std::move(arguments), options, std::move(distributions), {}, comm.size()};
  const Geometry& geometry = call.geometry;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    call.outputs.push_back(distribution_of(op.outputs[i], outputs[i]));
    check_form(op, op.outputs[i].name, outputs[i].dtype(), outputs[i].shape(),
               geometry.output_dtypes[i], geometry.output_shape(i));
    check_written(op, op.outputs[i], outputs[i], inputs, outputs.first(i));
  }
  if (options.status && !op.reports_status) {
    fail(op.name, "cannot fail for a matrix, so it takes no status");
  }
  return call;
}

Sharded checked_status(const WholeCall& call, std::span<const Sharded> inputs,
                       std::span<const Sharded> outputs) {
  const Communicator& comm = inputs.front().communicator();
  const Tensor own(call.options.status.value());
  const Distribution distribution = status_distribution(call);
  check_form(call.op, "status", own.dtype(), own.shape(), DType::int32,
             part_of(call.geometry.batch, distribution, comm.rank()).extents);
  checked_array(comm, call.op.name, own);
  Sharded status = ShardedAccess::assemble(comm, own, distribution);
  check_written(call.op, {"status", ""}, status, inputs, outputs);
  return status;
}

}  // namespace shoal
