// Carries out a job file: a loop of calls over sharded variables.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "cli/commands.hpp"
#include "cli/output_files.hpp"
#include "cli/output_paths.hpp"
#include "cli/report.hpp"
#include "cli/script/schedule.hpp"
#include "cli/trial.hpp"
#include "distributed/agreement.hpp"
#include "distributed/holding.hpp"
#include "shoal/distributed/op_call.hpp"

namespace shoal::cli {
namespace {

constexpr std::string_view kOp = "run";
constexpr std::int64_t kPieceBytes = 16 << 20;

class Runner {
 public:
  Runner(const Communicator& comm, const Script& script, const Schedule& schedule,
         const OutputFiles& files)
      : comm_(comm), ctx_(comm.context()), script_(script), schedule_(schedule), files_(files) {}

  /// Returns whether every matrix succeeded.
  bool run(const Action& action) {
    for (const std::size_t slot : action.loads) load(schedule_.slots[slot]);
    Failures failures;
    if (action.call.op != nullptr)
      script_.at_line(action.line, [&] { failures = compute(action); });
    if (failures.count() > 0 && comm_.rank() == 0) {
      print_note(fmt::format("{}:{}: {}: {}", script_.path, action.line, action.call.op->name,
                             to_string(failures, schedule_.slots[*action.status].shape.count())));
    }
    for (const std::size_t slot : action.outputs) wrap(schedule_.slots[slot]);
    for (const std::size_t slot : action.saves) save(schedule_.slots[slot]);
    for (const std::size_t slot : action.frees) space_.get(schedule_.slots[slot].id).clear();
    return failures.count() == 0;
  }

 private:
  const Sharded& allocate(const Slot& slot) {
    return space_.put(slot.id, Sharded::allocate(comm_, slot.dtype, slot.shape, *slot.distribution))
        .value();
  }

  /// Calls `move(box, its place in the variable, host memory)` for pieces of this rank's part. The
  /// host memory is packed like the file, and is the variable's own if that is possible.
  template <class Move>
  void in_pieces(const Sharded& variable, const npy::Header& file, const Move& move) {
    const Box part = part_of(variable.shape(), variable.distribution(), comm_.rank());
    if (part.extents.count() == 0) return;
    const Tiling pieces =
        Tiling::contiguous(part, file.layout(part.extents).strides(),
                           kPieceBytes / static_cast<std::int64_t>(size_of(variable.dtype())));
    std::optional<Tensor> buffer;
    for (std::int64_t number = 0; number < pieces.count(); ++number) {
      const Box box = pieces[number];
      const View place = view_of(box, variable.local().view(), part.origin);
      const Layout layout = file.layout(box.extents);
      const bool direct = place.device().kind == DeviceKind::cpu && place.layout() == layout;
      if (!direct && !buffer)
        buffer = Tensor::pinned(ctx_, variable.dtype(), Layout(pieces.tile()));
      move(box, place, direct ? place : buffer->view().with(layout));
    }
  }

  void load(const Slot& slot) {
    script_.at_line(slot.line, [&] {
      const Sharded& variable = allocate(slot);
      agree(comm_, kOp, "reading", [&] {
        if (slot.constant) return copy(ctx_, *slot.constant, variable.local());
        const npy::Reader& reader = schedule_.readers[*slot.reader];
        std::vector<std::byte> unconverted;
        in_pieces(variable, reader.header(),
                  [&](const Box& box, const View& place, const View& host) {
                    reader.read(box, host, unconverted);
                    copy(ctx_, host, place);
                    ctx_.synchronize();
                  });
        reader.check_unchanged();
      });
    });
  }

  /// Brings a result into the range of the type that it stands for, as NumPy's would have wrapped.
  void wrap(const Slot& slot) {
    if (!slot.stands_for || !slot.is_input_of_a_step || slot.shape.count() == 0) return;
    const Sharded& values = space_.get(slot.id).value();
    if (slot.stands_for->bytes == 8) {
      const Tensor least = to_host(ctx_, min(values).local());
      if (*least.data_as<const std::int64_t>() >= 0) return;
      script_.refuse(slot.line, fmt::format("'{}' is uint64 and reaches 2^63, which is too large "
                                            "for the input of a step",
                                            slot.name));
    }
    const std::int64_t range = std::int64_t{1} << (8 * slot.stands_for->bytes);
    const bool is_signed = slot.stands_for->kind == npy::Kind::signed_integer;
    if (is_signed) add(values, range / 2, values);
    bitwise_and(values, range - 1, values);
    if (is_signed) subtract(values, range / 2, values);
  }

  void save(const Slot& slot) {
    const Sharded& variable = space_.get(slot.id).value();
    agree(comm_, kOp, "writing", [&] {
      if (variable.distribution().is_replicated() && comm_.rank() > 0) return;
      const npy::Header file{slot.type(), slot.shape};
      std::vector<std::byte> narrowed;
      in_pieces(variable, file, [&](const Box& box, const View& place, const View& host) {
        copy(ctx_, place, host);
        ctx_.synchronize();
        if (slot.stands_for) {
          narrowed.resize(static_cast<std::size_t>(host.count() * file.type.bytes));
          npy::wrap_integers(host, file.type, narrowed.data());
        }
        for (const std::size_t output : slot.saved_as)
          files_.write(output, box, slot.stands_for ? narrowed.data() : host.data());
      });
    });
  }

  Failures compute(const Action& action) {
    ShardedOpCall call(action.call, &space_);
    for (int i = 0; i < std::ssize(action.outputs); ++i) {
      call.bind_output(i, action.overwrites
                              ? space_.get(schedule_.slots[*action.overwrites].id).value()
                              : allocate(schedule_.slots[action.outputs[i]]));
    }
    if (!action.status) {
      call.run();
      return {};
    }
    const Sharded status = allocate(schedule_.slots[*action.status]);
    call.status = status.local().view();
    call.run();
    return agree_on_failures(comm_, kOp, status.distribution().is_replicated(),
                             [&] { return failures_in(status); });
  }

  Failures failures_in(const Sharded& status) {
    Failures failures;
    const npy::Header order{npy::scalar_type_of(DType::int32), status.shape()};
    in_pieces(status, order, [&](const Box& box, const View& place, const View& host) {
      copy(ctx_, place, host);
      ctx_.synchronize();
      const std::int32_t* const codes = host.data_as<std::int32_t>();
      for (std::int64_t i = 0; i < host.count(); ++i) {
        if (codes[i] == Status::ok) continue;
        failures.add({index_in_whole(status.shape(), box, i), static_cast<Status::Code>(codes[i])});
      }
    });
    return failures;
  }

  const Communicator& comm_;
  Context& ctx_;
  const Script& script_;
  const Schedule& schedule_;
  const OutputFiles& files_;
  ShardedSpace space_;
};

/// What ranks on different nodes may find to differ under the same names.
std::string terms_of(const Script& script, const Schedule& schedule) {
  std::string terms = fmt::format("{} with digest {:x}", script.path, script.digest);
  for (const npy::Reader& reader : schedule.readers) {
    terms += fmt::format("; {}: {} {}", reader.name(), to_string(reader.header().type),
                         to_string(reader.header().shape));
  }
  return terms;
}

}  // namespace

Exit run(Job& job, const RunScript& command) {
  const auto start = std::chrono::steady_clock::now();
  const int ranks = command.planned_ranks.value_or(job.comm().size());
  Script script;
  Schedule schedule;
  std::vector<OutputSpec> outputs;
  agree(job.comm(), kOp, "checking", [&] {
    script = read_script(command.path);
    schedule = plan_schedule(script, ranks);
    for (std::size_t i = 0; i < script.outputs.size(); ++i) {
      const Slot& slot = schedule.slots[schedule.results[i]];
      script.at_line(script.outputs[i].variable.line,
                     [&] { resolve_output(script.outputs[i].path); });
      outputs.push_back({script.outputs[i].path, {slot.type(), slot.shape}});
    }
  });
  agree(job.comm(), kOp, terms_of(script, schedule), [] {});
  std::vector<std::string> inputs{command.path};
  for (const FileEntry& input : script.inputs) inputs.push_back(input.path);
  if (!command.is_dry) {
    job.choose_device();
    job.connect_devices();
  }
  OutputFiles files(job.comm(), outputs, inputs);
  if (command.is_dry) {
    print(job.comm(), describe_schedule(schedule, ranks));
    return Exit::done;
  }

  files.create();
  bool all_succeeded = true;
  Runner runner(job.comm(), script, schedule, files);
  for (const Action& action : schedule.actions) all_succeeded &= runner.run(action);
  files.commit();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (!command.is_quiet) {
    print(job.comm(), fmt::format("{}: {} step{}\non: {}\ntime: {:.3f} s\n", printable(script.path),
                                  script.steps.size(), script.steps.size() == 1 ? "" : "s",
                                  job.description(), time.count()));
  }
  return all_succeeded ? Exit::done : Exit::matrices_failed;
}

}  // namespace shoal::cli
