// Any op, from .npy files to .npy files, a chunk at a time.

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "cli/blocks.hpp"
#include "cli/commands.hpp"
#include "cli/op_slot.hpp"
#include "cli/problem.hpp"
#include "cli/reduction.hpp"
#include "cli/stream.hpp"
#include "cli/summary.hpp"
#include "cli/workload.hpp"
#include "distributed/agreement.hpp"

namespace shoal::cli {
namespace {

std::string advice_on(const RunOp& command, const Failures& failures, const Shape& batch) {
  const Op& op = *command.op;
  std::string advice = fmt::format(". They are NaN in {}", fmt::join(command.outputs, " and "));
  if (op.keeps_singular) advice = ". Singular ones keep their factors, and the others are NaN";
  if (batch.rank() > 1) advice += ", counted in row-major order over " + to_string(batch);
  const bool has_singular =
      std::ranges::count(failures.first(), Status::singular, &Failure::status) > 0;
  for (int i = 0; has_singular && i < std::ssize(op.options); ++i) {
    if (op.options[i].name == "singular" &&
        command.options.values[i] == op.options[i].default_value) {
      advice += "; --singular exact accepts all but pivots of exactly zero";
    }
  }
  return advice;
}

Subject subject_of(const RunOp& command, const Problem& problem, const Outcome& outcome) {
  const Op& op = *command.op;
  const Shape& batch = problem.geometry.batch;
  if (op.reports_status || op.accumulates_with) {
    return {op.name, "matrices", batch.count(), command.checks,
            advice_on(command, outcome.findings.failures, batch)};
  }
  const std::int64_t elements =
      std::max(problem.arguments[0].shape.count(), problem.geometry.output_shape(0).count());
  return {op.name, "elements", elements, command.checks};
}

}  // namespace

Exit run(Job& job, const RunOp& command) {
  const Op& op = *command.op;
  if (command.sizes) {
    const auto [outcome, count] = stream_blocks(job, command);
    const std::string advice = advice_on(command, outcome.findings.failures, {count});
    return conclude(job, command.streaming, {op.name, "matrices", count, command.checks, advice},
                    outcome);
  }
  Problem problem;
  agree(job.comm(), op.name, "opening", [&] {
    problem = pose(command);
    lay_out_work(command, problem);
  });
  agree(job.comm(), op.name, headers_of(problem.readers), [] {});
  job.choose_device_for(op);

  Work work{std::string(op.name),
            terms_of(command, problem),
            input_paths(command),
            problem.outputs,
            {},
            [&] { std::ranges::for_each(problem.readers, &npy::Reader::check_unchanged); }};
  if (is_reduced_in_pieces(problem)) {
    add_reduction(command, problem, job.context_options(), work);
  } else if (problem.has_work) {
    work.passes.push_back({problem.workload, job.context_options(), [&](const OutputFiles& files) {
                             return op_slots(command, problem, files);
                           }});
  }
  const Outcome outcome = stream(job, command.streaming, work);
  return conclude(job, command.streaming, subject_of(command, problem, outcome), outcome);
}

}  // namespace shoal::cli
