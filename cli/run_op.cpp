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
#include "cli/problem.hpp"
#include "cli/report.hpp"
#include "distributed/agreement.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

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
