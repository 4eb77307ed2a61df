// Times an op on sharded random operands, and checks every result.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "cli/residual.hpp"
#include "cli/tally.hpp"
#include "cli/trial.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

/// The first input's shape without its first axis.
Shape item_of(const Bench& command) {
  const Shape shape = example_of(*command.op, 1, command.size).inputs[0];
  return shape.axes(1, shape.rank());
}

double best_seconds(Trial& trial, int repeats) {
  trial.run();  // Not timed, since it maps the outputs' pages.
  double best = HUGE_VAL;
  for (Index run = 0; run < repeats; ++run) {
    const Stopwatch clock;
    trial.run();
    best = std::min(best, clock.seconds());
  }
  return best;
}

}  // namespace

Exit run(Job& job, const Bench& command) {
  constexpr Index kBytesPerRank = 64 << 20;
  const Op& op = *command.op;
  job.choose_device_for(op);
  job.connect_devices();
  const Communicator& comm = job.comm();
  const Shape item = item_of(command);
  const bool has_default = std::ranges::count(op.dtypes, DType::float64) > 0;
  const DType dtype = command.dtype.value_or(has_default ? DType::float64 : op.dtypes.back());
  const Index item_bytes = item.count() * static_cast<Index>(size_of(dtype));
  const Index count = command.count.value_or(comm.size() * ceil_div(kBytesPerRank, item_bytes));
  Trial trial(comm, {&op, dtype, count, command.size, command.condition, command.seed});

  const double seconds = best_seconds(trial, command.repeats);
  const double residual = trial.worst_residual();
  const bool is_matrix = item.rank() == 2;
  const auto items = static_cast<double>(count);
  print(comm,
        fmt::format("{0}: {1} {2} {3} of {4}, {5}\non: {6}\n"
                    "speed: {7:.0f} {3}/s, {8:.1f} ns per {9}, {10:.1f} GB/s (best of {11})\n{12}",
                    op.name, count, name_of(dtype), is_matrix ? "matrices" : "arrays",
                    fmt::join(item, " x "),
                    comm.context().device().kind == DeviceKind::cpu
                        ? std::string(name_of(comm.context().instruction_set()))
                        : fmt::format("{} algorithm", name_of(comm.context().algorithm())),
                    printable(job.description()), items / seconds, 1e9 * seconds / items,
                    is_matrix ? "matrix" : "array", 1e-9 * trial.bytes() / seconds, command.repeats,
                    residual_line(residual)));
  const Failures& failures = trial.failures();
  if (failures.count() == 0 && residual < kResidualLimit) return Exit::done;
  if (comm.rank() == 0) {
    print_note(failures.count() > 0 ? to_string(failures, count) : "the residual is too large");
  }
  return Exit::matrices_failed;
}

}  // namespace shoal::cli
