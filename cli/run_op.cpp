// Any op, from .npy files to .npy files, a chunk at a time.

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "cli/chunks.hpp"
#include "cli/commands.hpp"
#include "cli/number_types.hpp"
#include "cli/output_files.hpp"
#include "cli/report.hpp"
#include "distributed/agreement.hpp"
#include "shoal/catalogue.hpp"
#include "src/call.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

/// What follows from the command and its inputs' headers.
struct Problem {
  /// The op's inputs, then the old values of its output, if any.
  std::vector<npy::Reader> readers;
  NumberTypes types;
  Geometry geometry;
  /// The op's outputs, then the status, if it is asked for.
  std::vector<OutputSpec> outputs;
  /// The readers, then the outputs.
  std::vector<BatchedFile> files;
};

std::vector<std::string> input_paths(const RunOp& command) {
  std::vector<std::string> paths = command.inputs;
  if (command.accumulate) paths.push_back(*command.accumulate);
  return paths;
}

void check_usage(const RunOp& command) {
  const Op& op = *command.op;
  if (command.outputs.size() != op.outputs.size()) {
    fail(op.name, "{} takes {} -o, but got {}", op.name, op.outputs.size(), command.outputs.size());
  }
  if (op.accumulates_with && scalar_option(command.options, *op.accumulates_with) != 0.0 &&
      !command.accumulate) {
    fail(op.name, "--{} is not 0, so it needs --accumulate FILE, the old values that it scales",
         op.options[*op.accumulates_with].name);
  }
}

bool accepts(const Op& op, std::span<const Argument> arguments) {
  try {
    describe(op, arguments, default_options(op));
    return true;
  } catch (const InvalidArgument&) {
    return false;
  }
}

/// NumPy's solve and matmul also take a vector, so a refusal names the op that does here.
Geometry describe_or_advise(const RunOp& command, std::span<const Argument> arguments) {
  const Op& op = *command.op;
  try {
    return describe(op, arguments, command.options);
  } catch (const InvalidArgument& error) {
    for (const Op* other : catalogue()) {
      const bool is_vector_form = other->cpu.run == op.cpu.run &&
                                  other->inputs.back().axes.size() < op.inputs.back().axes.size();
      if (!is_vector_form || accepts(op, arguments) || !accepts(*other, arguments)) continue;
      throw InvalidArgument(fmt::format("{}; if {} holds vectors, use 'shoal {}'", error.what(),
                                        arguments.back().name, other->name));
    }
    throw;
  }
}

Problem pose(const RunOp& command) {
  const Op& op = *command.op;
  check_usage(command);
  Problem problem;
  auto& [readers, types, geometry, outputs, files] = problem;
  for (const std::string& path : input_paths(command)) readers.emplace_back(path);
  types = choose_types(command, readers);

  std::vector<Argument> arguments;
  arguments.reserve(op.inputs.size());
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    arguments.push_back({command.inputs[i], types.computed, readers[i].header().shape});
  }
  geometry = describe_or_advise(command, arguments);
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    files.push_back({readers[i].header(), geometry.input_core_ranks[i]});
  }
  if (command.accumulate) {
    const npy::Header& old = readers.back().header();
    if (old.shape != geometry.output_shape(0)) {
      fail(op.name, "{} has shape {}, but must have the result's shape {}", *command.accumulate,
           to_string(old.shape), to_string(geometry.output_shape(0)));
    }
    files.push_back({old, geometry.output_cores[0].rank()});
  }
  for (int i = 0; i < std::ssize(op.outputs); ++i) {
    outputs.push_back({command.outputs[i], {types.written, geometry.output_shape(i)}});
  }
  if (command.status) {
    outputs.push_back({.path = *command.status,
                       .array = {npy::scalar_type_of(DType::int32), geometry.batch},
                       .may_replace_input = false});
  }
  for (const OutputSpec& output : outputs) {
    const npy::Header& header = output.array.header();
    static_cast<void>(output.array.file_bytes());  // Refuses a result too large to index.
    files.push_back({header, header.shape.rank() - geometry.batch.rank()});
  }
  return problem;
}

/// Ranks on different nodes may find different files under one name.
std::string terms_of(const Problem& problem) {
  std::vector<std::string> terms;
  terms.reserve(problem.readers.size());
  for (const npy::Reader& reader : problem.readers) {
    const npy::Header& header = reader.header();
    terms.push_back(fmt::format("{}: {} {}{}", reader.name(), to_string(header.type),
                                to_string(header.shape), header.fortran_order ? " Fortran" : ""));
  }
  return fmt::format("{}", fmt::join(terms, "; "));
}

/// One rank's buffers, and the way of a chunk through them.
class Worker {
 public:
  Worker(Context& ctx, const RunOp& command, Problem& problem, const Chunks& chunks)
      : ctx_(ctx),
        command_(command),
        problem_(problem),
        slice_(chunks.largest_slice().extents),
        status_(ctx, DType::int32, slice_),
        loaded_(problem.readers.size()) {
    for (std::size_t i = 0; i < problem.readers.size() + command.outputs.size(); ++i) {
      const Box box = i < problem.readers.size() ? chunks.largest() : chunks.largest_slice();
      buffers_.emplace_back(ctx, problem.types.computed, problem.files[i].box_for(box).extents);
    }
  }

  Failures process(const Box& chunk, const OutputFiles& files) {
    for (std::size_t i = 0; i < problem_.readers.size(); ++i) load(i, chunk);
    const Tiling slices(chunk, slice_);
    Failures failures;
    for (Index i = 0; i < slices.count(); ++i) failures.merge(compute_and_write(slices[i], files));
    return failures;
  }

 private:
  Failures compute_and_write(const Box& slice, const OutputFiles& files) {
    const Op& op = *command_.op;
    const std::size_t first_output = problem_.readers.size();
    std::vector<ConstView> inputs;
    std::vector<View> outputs;
    inputs.reserve(op.inputs.size());
    outputs.reserve(op.outputs.size());
    for (std::size_t i = 0; i < op.inputs.size(); ++i) inputs.push_back(loaded_part(i, slice));
    for (std::size_t i = first_output; i < buffers_.size(); ++i) {
      outputs.emplace_back(buffers_[i].view().data(), problem_.types.computed,
                           Layout(problem_.files[i].box_for(slice).extents));
    }
    if (command_.accumulate) copy(ctx_, loaded_part(first_output - 1, slice), outputs.front());
    Options options = command_.options;
    if (command_.status) options.status = view(status_.data_as<std::int32_t>(), slice.extents);

    Failures failures = try_apply(ctx_, op, inputs, outputs, options);

    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Box box = problem_.files[first_output + i].box_for(slice);
      if (problem_.types.written.is_floating()) {
        files.write(i, box, outputs[i].data());
      } else {
        files.write(
            i, box,
            to_exact_integers(ctx_, command_, inputs, outputs[i], problem_.types.written).data());
      }
    }
    if (options.status) {
      files.write(outputs.size(), slice, options.status->data());
      failures = failures_in(*options.status);
    }
    failures.renumber(
        [&](std::int64_t index) { return index_in_whole(problem_.geometry.batch, slice, index); });
    return failures;
  }

  static Failures failures_in(const ConstView& packed_status) {
    Failures failures;
    const auto* const codes = packed_status.data_as<std::int32_t>();
    for (std::int64_t i = 0; i < packed_status.count(); ++i) {
      if (codes[i] != Status::ok) failures.add({i, static_cast<Status::Code>(codes[i])});
    }
    return failures;
  }

  /// A broadcast input is read again only when the chunk needs another part of it.
  void load(std::size_t input, const Box& chunk) {
    const Box box = problem_.files[input].box_for(chunk);
    std::optional<Loaded>& loaded = loaded_[input];
    if (!loaded || loaded->box != box) {
      loaded = {box, problem_.readers[input].read(box, problem_.types.computed,
                                                  buffers_[input].view().data())};
    }
  }

  [[nodiscard]] ConstView loaded_part(std::size_t input, const Box& slice) const {
    const auto& [box, view] = loaded_[input].value();
    return view_of(problem_.files[input].box_for(slice), view, box.origin);
  }

  struct Loaded {
    Box box;
    ConstView view;
  };

  Context& ctx_;
  const RunOp& command_;
  Problem& problem_;
  Shape slice_;
  /// One for each reader, then one for each of the op's outputs.
  std::vector<Tensor> buffers_;
  Tensor status_;
  std::vector<std::optional<Loaded>> loaded_;
};

void report(const RunOp& command, const Failures& failures, const Shape& batch) {
  std::string message = fmt::format("{}. They are NaN in {}", to_string(failures, batch.count()),
                                    fmt::join(command.outputs, " and "));
  if (batch.rank() > 1) {
    message += fmt::format(", counted in row-major order over {}", to_string(batch));
  }
  const bool is_strict = command.options.values == default_options(*command.op).values;
  if (is_strict && std::ranges::count(failures.first(), Status::singular, &Failure::status) > 0) {
    message += "; --singular exact accepts all but pivots of exactly zero";
  }
  print_error(message);
}

}  // namespace

Exit run(const Communicator& comm, const RunOp& command) {
  const std::string_view name = command.op->name;
  Problem problem;
  agree(comm, name, "opening", [&] { problem = pose(command); });
  agree(comm, name, terms_of(problem), [] {});
  OutputFiles files(comm, problem.outputs, input_paths(command));

  Failures failures;
  // A file of a few bytes can hold any number of empty matrices.
  if (std::ranges::any_of(problem.outputs, [](const OutputSpec& output) {
        return output.array.header().data_bytes() > 0;
      })) {
    const Chunks chunks(comm, problem.geometry.batch, problem.types.computed, problem.files);
    std::optional<Worker> worker;
    failures = chunks.for_each(name, [&](const Box& chunk) {
      if (!worker) worker.emplace(comm.context(), command, problem, chunks);
      return worker->process(chunk, files);
    });
  }
  files.commit();
  if (failures.count() == 0) return Exit::done;
  if (comm.rank() == 0) report(command, failures, problem.geometry.batch);
  return Exit::matrices_failed;
}

}  // namespace shoal::cli
