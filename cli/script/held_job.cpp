#include "cli/script/runners.hpp"
#include "cli/signals.hpp"
#include "cli/staging.hpp"
#include "distributed/agreement.hpp"
#include "shoal/distributed/ops.hpp"
#include "src/fail.hpp"

namespace shoal::cli {
namespace {

constexpr std::string_view kOp = "run";
constexpr std::int64_t kPieceBytes = 16 << 20;

class Runner {
 public:
  Runner(const Communicator& comm, const PlannedJob& planned, const OutputFiles& files)
      : comm_(comm),
        ctx_(comm.context()),
        planned_(planned),
        values_(planned.schedule.values),
        files_(files),
        held_(values_.size()) {}

  Failures run(const Action& action, Times& times) {
    Stopwatch clock;
    for (const std::size_t number : action.loads)
      planned_.script.at_line(values_[number].line, [&] { load(number); });
    times.io += clock.lap();
    Failures failures;
    planned_.script.at_line(action.line, [&] { failures = compute(action); });
    times.compute += clock.lap();
    for (const std::size_t number : action.results) {
      if (values_[number].goes_to_host()) deliver(number);
    }
    for (const std::size_t number : action.frees) held_[number].reset();
    times.io += clock.lap();
    return failures;
  }

 private:
  /// In the order of its file, so that the host's memory is read and written in place.
  void allocate(std::size_t number) {
    const Value& value = values_[number];
    agree(comm_, kOp, "allocating", [&] {
      const Tensor part(ctx_, value.dtype, value.header().layout(value.part(comm_.rank()).extents));
      held_[number] = ShardedAccess::assemble(comm_, part, value.distribution.value());
    });
  }

  /// Calls `move(box, its place in the value, host memory)` for pieces of this rank's part. The
  /// host memory is packed like the file, and is the value's own if that is possible.
  template <class Move>
  void in_pieces(std::size_t number, const Move& move) {
    const Value& value = values_[number];
    const npy::Header file = value.header();
    const Box part = value.part(comm_.rank());
    if (part.extents.count() == 0) return;
    const Tiling pieces =
        Tiling::contiguous(part, file.layout(part.extents).strides(),
                           kPieceBytes / static_cast<std::int64_t>(size_of(value.dtype)));
    std::optional<Tensor> buffer;
    for (std::int64_t i = 0; i < pieces.count(); ++i) {
      const Box box = pieces[i];
      const View place = view_of(box, held_[number].value().local().view(), part.origin);
      const Layout layout = file.layout(box.extents);
      const bool direct = place.device().kind == DeviceKind::cpu && place.layout() == layout;
      if (!direct && !buffer) buffer = Tensor::pinned(ctx_, value.dtype, Layout(pieces.tile()));
      move(box, place, direct ? place : buffer->view().with(layout));
    }
  }

  /// Calls `visit(box, its elements on the host)`.
  template <class Visit>
  void on_host(std::size_t number, const Visit& visit) {
    in_pieces(number, [&](const Box& box, const View& place, const View& host) {
      copy(ctx_, place, host);
      ctx_.synchronize();
      visit(box, host);
    });
  }

  void load(std::size_t number) {
    const Value& value = values_[number];
    allocate(number);
    agree(comm_, kOp, "reading", [&] {
      if (value.constant) return copy(ctx_, *value.constant, held_[number].value().local());
      const npy::Reader& reader = planned_.schedule.readers[value.reader.value()];
      std::vector<std::byte> unconverted;
      in_pieces(number, [&](const Box& box, const View& place, const View& host) {
        reader.read(box, host, unconverted);
        copy(ctx_, host, place);
        ctx_.synchronize();
      });
      reader.check_unchanged();
    });
  }

  void deliver(std::size_t number) {
    const Value& value = values_[number];
    agree(comm_, kOp, "writing", [&] {
      if (value.distribution.value().is_replicated() && comm_.rank() > 0) return;
      std::vector<std::byte> narrowed;
      on_host(number, [&](const Box& box, const View& host) {
        planned_.deliver(value, box, host, files_, narrowed);
      });
    });
  }

  Failures compute(const Action& action) {
    std::vector<Sharded> inputs;
    std::vector<Sharded> outputs;
    inputs.reserve(action.inputs.size());
    for (const std::size_t number : action.inputs) inputs.push_back(held_[number].value());
    if (action.overwrites) held_[action.results[0]] = held_[*action.overwrites];
    for (const std::size_t number : action.results) {
      if (!held_[number]) allocate(number);
      outputs.push_back(held_[number].value());
    }
    Options options = action.options;
    if (action.op->reports_status) options.status = outputs.back().local().view();
    shoal::apply(*action.op, inputs, std::span(outputs).first(action.op->outputs.size()), options);
    if (!options.status) return {};
    const Sharded& status = outputs.back();
    return agree_on_failures(comm_, kOp, status.distribution().is_replicated(), [&] {
      Failures failures;
      on_host(action.results.back(), [&](const Box& box, const View& host) {
        failures.merge(failures_in(host, box, status.shape()));
      });
      return failures;
    });
  }

  const Communicator& comm_;
  Context& ctx_;
  const PlannedJob& planned_;
  const std::vector<Value>& values_;
  const OutputFiles& files_;
  /// By value.
  std::vector<std::optional<Sharded>> held_;
};

}  // namespace

JobOutcome run_held(Job& job, const Streaming& options, const PlannedJob& planned) {
  const Stopwatch clock;
  end_on_stop_requests();
  job.connect_devices();
  const Communicator& comm = job.comm();
  OutputFiles files(comm, planned.work.outputs, planned.work.inputs);
  if (planned.resumes_chunks) {
    fail(
        kOp,
        "{} is of a run in chunks, but {} is now held whole; without --resume the run starts again",
        files.record_name(), planned.script.path);
  }
  files.start_afresh(options.resumes, options.is_quiet);
  JobOutcome outcome;
  Times times;
  Runner runner(comm, planned, files);
  for (const Action& action : planned.schedule.actions)
    outcome.whole.findings.failures.merge(outcome.failures.emplace_back(runner.run(action, times)));
  files.commit();
  for (const Times& each : from_every_rank(comm, kOp, times))
    outcome.whole.times.add(each, 1.0 / comm.size());
  outcome.whole.seconds = clock.seconds();
  return outcome;
}

}  // namespace shoal::cli
