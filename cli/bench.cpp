// Times an op on sharded random operands, and checks every result.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <vector>

#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "cli/residual.hpp"
#include "distributed/agreement.hpp"
#include "shoal/distributed.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

constexpr std::string_view kOp = "bench";

std::vector<Sharded> allocate(const Communicator& comm, const Bench& command, Index count,
                              std::span<const OperandSpec> operands) {
  std::vector<Sharded> tensors;
  for (const OperandSpec& operand : operands) {
    Shape shape{count};
    for (std::size_t axis = 0; axis < operand.axes.size(); ++axis) shape.push_back(command.size);
    static_cast<void>(shape.count());  // Refuses too many elements, on all ranks alike.
    tensors.push_back(Sharded::allocate(comm, command.dtype, shape,
                                        Distribution::balanced(0, count, comm.size())));
  }
  return tensors;
}

void fill(const Bench& command, std::size_t position, const Sharded& input) {
  const Communicator& comm = input.communicator();
  const Tensor& local = input.local();
  const Shape matrices{local.shape()[0], command.size, local.rank() == 3 ? command.size : 1};
  const View memory(local.view().data(), local.dtype(), Layout(matrices));
  const RandomOptions random{command.seed + position, input.distribution().first(comm.rank())};
  if (command.op->inputs[position].axes == "nn") {
    random_invertible(comm.context(), memory, command.condition, random);
  } else {
    random_uniform(comm.context(), memory, random);
  }
}

/// A sharded call ends when its slowest rank does, so one rank's clock times them all.
double best_seconds(const Bench& command, std::span<const Sharded> inputs,
                    std::span<const Sharded> outputs, Failures& failures) {
  std::chrono::duration<double> best(HUGE_VAL);
  // The first run is not timed, since it maps the outputs' pages.
  for (Index run = 0; run <= command.repeats; ++run) {
    const auto start = std::chrono::steady_clock::now();
    try {
      shoal::apply(*command.op, inputs, outputs, default_options(*command.op));
    } catch (const NumericalError& error) {
      failures = error.failures();
    }
    if (run > 0) best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

double worst_on_all_ranks(const Communicator& comm, const Op& op, std::span<const Sharded> inputs,
                          const Sharded& result) {
  double own = 0;
  agree(comm, kOp, "checking", [&] {
    std::vector<ConstView> parts;
    for (const Sharded& input : inputs) parts.push_back(input.local());
    own = worst_residual(op, parts, result.local());
  });
  return std::ranges::max(from_every_rank(comm, kOp, own));
}

double bytes_of(std::span<const Sharded> tensors) {
  double bytes = 0;
  for (const Sharded& tensor : tensors) {
    bytes += static_cast<double>(tensor.shape().count() * size_of(tensor.dtype()));
  }
  return bytes;
}

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

Exit run(const Communicator& comm, const Bench& command) {
  constexpr Index kBytesPerRank = 64 << 20;
  const Op& op = *command.op;
  const Context& ctx = comm.context();
  const Index matrix_bytes =
      command.size * command.size * static_cast<Index>(size_of(command.dtype));
  const Index count = command.count.value_or(comm.size() * ceil_div(kBytesPerRank, matrix_bytes));
  const std::vector<Sharded> inputs = allocate(comm, command, count, op.inputs);
  const std::vector<Sharded> outputs = allocate(comm, command, count, op.outputs);
  agree(comm, kOp, "generating", [&] {
    for (std::size_t i = 0; i < inputs.size(); ++i) fill(command, i, inputs[i]);
  });

  Failures failures;
  const double seconds = best_seconds(command, inputs, outputs, failures);
  const double residual = worst_on_all_ranks(comm, op, inputs, outputs.front());
  const auto matrices = static_cast<double>(count);
  print(comm,
        fmt::format("{}: {} {} matrices of {} x {}, on {} of {} ({})\n"
                    "speed: {:.0f} matrices/s, {:.1f} ns per matrix, {:.1f} GB/s (best of {})\n"
                    "worst scaled residual: {:.3g} (must be under {})\n",
                    op.name, count, name_of(command.dtype), command.size, command.size,
                    counted(comm.size(), "rank"), counted(ctx.threads(), "thread"),
                    name_of(ctx.instruction_set()), matrices / seconds, 1e9 * seconds / matrices,
                    1e-9 * (bytes_of(inputs) + bytes_of(outputs)) / seconds, command.repeats,
                    residual, kResidualLimit));
  if (failures.count() == 0 && residual < kResidualLimit) return Exit::done;
  if (comm.rank() == 0) {
    print_error(failures.count() > 0 ? to_string(failures, count) : "the residual is too large");
  }
  return Exit::matrices_failed;
}

}  // namespace shoal::cli
