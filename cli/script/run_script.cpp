// Plans a job file, chooses how to carry it out, and reports on it.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/commands.hpp"
#include "cli/node_memory.hpp"
#include "cli/output_paths.hpp"
#include "cli/problem.hpp"
#include "cli/report.hpp"
#include "cli/script/footprint.hpp"
#include "cli/script/runners.hpp"
#include "cli/summary.hpp"
#include "distributed/agreement.hpp"
#include "src/fail.hpp"

namespace shoal::cli {
namespace {

constexpr std::string_view kOp = "run";
constexpr double kMebibyte = 1 << 20;

template <class T>
bool lies_within(const ConstView& packed, const Bounds& bounds) {
  return std::ranges::all_of(std::span(packed.data_as<T>(), packed.count()), [&](T element) {
    return static_cast<double>(element) >= bounds.least &&
           static_cast<double>(element) < bounds.end;
  });
}

void plan(PlannedJob& planned, const std::string& path, int ranks,
          std::optional<std::int64_t> memory) {
  const Script& script = planned.script = read_script(path);
  const Schedule& schedule = planned.schedule = plan_schedule(script, ranks);
  planned.pipeline = plan_pipeline(schedule, ranks);
  // A chunk holds all its files' parts at once, where the whole frees one before it reads the next.
  if (const double least = planned.pipeline.least_bytes;
      memory && least > static_cast<double>(*memory) && least >= peak_bytes(schedule, 0)) {
    planned.pipeline.drawback = "its smallest chunk would take more memory";
  }
  Work& work = planned.work;
  work.name = kOp;
  work.terms = {{"the command", work.name},
                {"the job file's digest", fmt::format("{:x}", script.digest)}};
  work.inputs = {path};
  for (std::size_t i = 0; const auto& [variable, file] : script.inputs) {
    work.inputs.push_back(file);
    add_input(work.terms, "input " + printable(variable.text), schedule.readers[i++]);
  }
  for (std::size_t i = 0; const FileEntry& output : script.outputs) {
    const Value& value = schedule.values[schedule.outputs[i++]];
    script.at_line(output.variable.line, [&] { resolve_output(output.path); });
    work.outputs.push_back({output.path, {value.type(), value.shape, value.fortran_order}});
  }
  work.check_inputs = [&] {
    std::ranges::for_each(schedule.readers, &npy::Reader::check_unchanged);
  };
}

/// Leaving aside the memory that this machine has.
bool prefers_chunks(const PlannedJob& planned, const Streaming& options) {
  const Pipeline& pipeline = planned.pipeline;
  if (!pipeline.exists()) return false;
  if (planned.resumes_chunks) return true;
  const double whole = peak_bytes(planned.schedule, 0);
  const bool is_too_large = options.memory && whole > static_cast<double>(*options.memory);
  return pipeline.drawback.empty() || (is_too_large && pipeline.least_bytes < whole);
}

std::string describe_plan(const PlannedJob& planned, const Streaming& options, int ranks) {
  const Pipeline& pipeline = planned.pipeline;
  const std::string peak =
      fmt::format("{:.1f} MiB on each of {} rank{}", peak_bytes(planned.schedule, 0) / kMebibyte,
                  ranks, ranks == 1 ? "" : "s");
  return describe_schedule(planned.schedule) +
         (prefers_chunks(planned, options)
              ? fmt::format("in chunks: cut along axes of extents {}\n"
                            "peak: within --memory, where the whole would take {}\n",
                            to_string(pipeline.workload.space), peak)
              : fmt::format("held whole: {}\npeak: {}, besides workspace and buffers\n",
                            printable(pipeline.drawback), peak));
}

/// Returns whether the job runs in chunks, or refuses it if it fits in neither way. Collective.
bool choose_chunks(const Job& job, const PlannedJob& planned, const Streaming& options) {
  const Communicator& comm = job.comm();
  const Pipeline& pipeline = planned.pipeline;
  const std::string& path = planned.script.path;
  const bool in_chunks = prefers_chunks(planned, options);
  if (options.memory) {
    const double peak = peak_bytes(planned.schedule, 0);
    if (in_chunks || peak <= static_cast<double>(*options.memory)) return in_chunks;
    fail(kOp, "--memory is {} bytes, but {} needs {}K on a rank: it is held whole, because {}",
         *options.memory, path, std::ceil(peak / 1024), pipeline.drawback);
  }
  // A GPU refuses what it does not have.
  const double on_host = job.context_options().device.kind == DeviceKind::cpu ? 1 : 0;
  const auto shortage_if = [&](bool chunks) {
    return find_shortage(
        comm, chunks ? pipeline.least_bytes : on_host * peak_bytes(planned.schedule, comm.rank()));
  };
  const std::optional<Shortage> shortage = shortage_if(in_chunks);
  if (!shortage) return in_chunks;
  if (pipeline.exists() && !shortage_if(!in_chunks)) return !in_chunks;
  fail<SystemError>(
      kOp, "{} needs {:.0f} MiB of memory on a node that has {:.0f} MiB available: {}", path,
      std::ceil(shortage->needed / kMebibyte), std::floor(shortage->available / kMebibyte),
      in_chunks ? "even its smallest chunk is that large"
                : "it is held whole, because " + pipeline.drawback +
                      "; give it more nodes, or run its steps as commands");
}

void name_failures(const PlannedJob& planned, const JobOutcome& outcome) {
  const std::string& path = planned.script.path;
  std::int64_t earlier = outcome.whole.findings.failures.count();
  for (std::size_t i = 0; const Action& action : planned.schedule.actions) {
    const Failures& failures = outcome.failures[i++];
    if (failures.count() == 0) continue;
    const Shape& batch = planned.schedule.values[action.results.back()].shape;
    print_note(fmt::format("{}:{}: {}{}: {}", path, action.line, action.op->name,
                           outcome.whole.resumed_at > 0 ? ", since resuming" : "",
                           to_string(failures, batch.count())));
    earlier -= failures.count();
  }
  if (earlier > 0)
    print_note(fmt::format("{}: {} failed before the job was resumed", path, earlier));
}

}  // namespace

void PlannedJob::deliver(const Value& value, const Box& box, const ConstView& host,
                         const OutputFiles& files, std::vector<std::byte>& narrowed) const {
  if (const std::optional<Bounds>& bounds = value.bounds;
      bounds && !(is_floating(value.dtype) ? lies_within<double>(host, *bounds)
                                           : lies_within<std::int64_t>(host, *bounds))) {
    script.refuse(value.line, bounds->complaint);
  }
  if (value.stands_for) {
    narrowed.resize(static_cast<std::size_t>(host.count() * value.stands_for->bytes));
    npy::wrap_integers(host, *value.stands_for, narrowed.data());
  }
  for (const std::size_t output : value.saved_as)
    files.write(output, box, value.stands_for ? narrowed.data() : host.data());
}

Exit run(Job& job, const RunScript& command) {
  const Streaming& options = command.streaming;
  const int ranks = command.planned_ranks.value_or(job.comm().size());
  PlannedJob planned;
  agree(job.comm(), kOp, "checking", [&] { plan(planned, command.path, ranks, options.memory); });
  // Ranks on different nodes may find different files under one name.
  agree(job.comm(), kOp,
        fmt::format("{} with digest {:x}; {}", command.path, planned.script.digest,
                    headers_of(planned.schedule.readers)),
        [] {});
  const bool has_record =
      OutputFiles(job.comm(), planned.work.outputs, planned.work.inputs).read_record().has_value();
  planned.resumes_chunks = options.resumes && has_record;
  if (command.is_dry) {
    print(job.comm(), describe_plan(planned, options, ranks));
    return Exit::done;
  }
  job.choose_device();
  const bool in_chunks = choose_chunks(job, planned, options);
  if (in_chunks && !planned.pipeline.drawback.empty() && job.comm().rank() == 0 &&
      !options.is_quiet) {
    print_note(fmt::format("{} runs in chunks, which is slow here, because {}", command.path,
                           planned.pipeline.drawback));
  }
  const JobOutcome outcome =
      in_chunks ? run_streamed(job, options, planned) : run_held(job, options, planned);
  if (job.comm().rank() == 0) name_failures(planned, outcome);
  return conclude(job, options, {command.path, "steps", std::ssize(planned.script.steps)},
                  outcome.whole);
}

}  // namespace shoal::cli
