// Any op on sharded operands: agree on the call, run this rank's part, agree on the outcome.

#include <fmt/format.h>

#include <complex>
#include <iterator>
#include <string>
#include <variant>

#include "distributed/agreement.hpp"
#include "distributed/placement.hpp"
#include "distributed/plan.hpp"
#include "shoal/distributed/collectives.hpp"
#include "shoal/distributed/ops.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

std::string to_string(const OptionSpec& spec, const OptionValue& value) {
  if (const auto* scalar = std::get_if<std::complex<double>>(&value)) {
    // Adding zero makes -0 read as 0.
    return fmt::format("{} {}{:+}j", spec.name, scalar->real() + 0.0, scalar->imag() + 0.0);
  }
  const auto choice = static_cast<std::size_t>(std::get<std::int64_t>(value));
  if (choice >= spec.choices.size()) return fmt::format("{} {}", spec.name, choice);
  return fmt::format("{} {}", spec.name, spec.choices[choice]);
}

/// All that must be the same on every rank. It has not been checked yet.
std::string terms_of(const Op& op, std::span<const Sharded> inputs,
                     std::span<const Sharded> outputs, const Options& options) {
  std::vector<std::string> terms;
  for (const Sharded& input : inputs) terms.push_back(to_string(input));
  for (const Sharded& output : outputs) terms.push_back("into " + to_string(output));
  for (int i = 0; i < options.values.size() && i < std::ssize(op.options); ++i) {
    terms.push_back(to_string(op.options[i], options.values[i]));
  }
  if (options.status) terms.emplace_back("with status");
  return fmt::format("{}", fmt::join(terms, "; "));
}

/// Allocates the outputs if there are none.
std::vector<Sharded> run(const Op& op, std::vector<Sharded> inputs, std::vector<Sharded> outputs,
                         const Options& options) {
  if (inputs.empty()) fail(op.name, "takes {} input(s), but got none", op.inputs.size());
  const Communicator comm = inputs.front().communicator();
  Context& ctx = comm.context();
  Placement placement;
  std::vector<ConstView> local_inputs;
  std::vector<View> local_outputs;
  const auto prepare_part = [&] {
    for (int i = 0; i < std::ssize(inputs); ++i) {
      local_inputs.push_back(local_input(placement, inputs[i], i));
    }
    if (outputs.empty()) {
      for (const Tensor& part : allocate_outputs(ctx, op, local_inputs, options)) {
        outputs.push_back(ShardedAccess::assemble(comm, part, placement.distribution));
      }
    }
    for (const Sharded& output : outputs) local_outputs.push_back(output.local());
    prepare(ctx, op, local_inputs, local_outputs, options);
  };

  agree(comm, op.name, terms_of(op, inputs, outputs, options), [&] {
    placement = place(op, inputs, outputs, options);
    if (placement.to_replicate.empty()) prepare_part();
  });
  if (!placement.to_replicate.empty()) {
    for (const int i : placement.to_replicate) {
      inputs[i] = ShardedAccess::assemble(comm, all_gather(inputs[i]), Distribution::replicated());
    }
    agree(comm, op.name, "preparing", prepare_part);
  }

  const Shape& batch = placement.geometry.batch;
  const bool replicated = placement.distribution.is_replicated();
  const Failures failures = agree_on_failures(comm, op.name, replicated, [&] {
    Failures own = try_apply(ctx, op, local_inputs, local_outputs, options);
    const Box part = part_of(batch, placement.distribution, comm.rank());
    own.renumber([&](std::int64_t index) { return index_in_whole(batch, part, index); });
    return own;
  });
  if (failures.count() > 0) throw NumericalError(op.name, failures, batch.count());
  return outputs;
}

}  // namespace

void apply(const Op& op, std::span<const Sharded> inputs, std::span<const Sharded> outputs,
           const Options& options) {
  if (outputs.empty() && !inputs.empty()) {
    agree(inputs.front().communicator(), op.name, "no outputs",
          [&] { fail(op.name, "takes {} output(s), but got none", op.outputs.size()); });
  }
  run(op, {inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()}, options);
}

std::vector<Sharded> apply(const Op& op, std::span<const Sharded> inputs, const Options& options) {
  return run(op, {inputs.begin(), inputs.end()}, {}, options);
}

}  // namespace shoal
