// An op on blocks of mixed sizes, from .npy files to .npy files. A chunk is some units of work, and
// has a BlockPlan of its own.

#include "cli/blocks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "cli/block_sizes.hpp"
#include "cli/problem.hpp"
#include "cli/residual.hpp"
#include "cli/staging.hpp"
#include "distributed/agreement.hpp"
#include "shoal/blocks.hpp"
#include "src/fail.hpp"

namespace shoal::cli {
namespace {

/// An array of blocks, as the op computes with it.
struct BlockArray {
  DType dtype;
  /// Of one block.
  int rank;

  [[nodiscard]] Shape block_shape(Index n) const { return Shape{1, n, n}.axes(0, rank + 1); }
};

/// What follows from the command, its sizes and its inputs' headers.
struct BlockProblem {
  explicit BlockProblem(const RunOp& given)
      : command(given), op(*given.op), files(open_inputs(given)), sizes(op, given.sizes.value()) {
    for (std::size_t i = 0; i < files.readers.size(); ++i) {
      const bool is_old_values = i == command.inputs.size();
      const std::string_view axes = is_old_values ? op.outputs[0].axes : op.inputs[i].axes;
      const BlockArray& array =
          inputs.emplace_back(BlockArray{files.types.inputs[i], static_cast<int>(axes.size())});
      if (const Shape& shape = files.readers[i].header().shape; shape != shape_of(array)) {
        fail(op.name, "{} has shape {}, but the blocks of {} need shape {}",
             files.readers[i].name(), to_string(shape), sizes.reader().name(),
             to_string(shape_of(array)));
      }
      if (!is_old_values)
        files.arguments.push_back({command.inputs[i], array.dtype, array.block_shape(2)});
    }
    files.geometry = describe(op, files.arguments, command.options);
    for (int i = 0; i < std::ssize(op.outputs); ++i) {
      const DType dtype = files.geometry.output_dtypes[i];
      results.push_back({dtype, static_cast<int>(op.outputs[i].axes.size())});
      files.outputs.push_back({command.outputs[i],
                               {type_to_write(command, files.types, files.arguments, i, dtype),
                                shape_of(results.back())}});
    }
    if (op.reports_status) results.push_back({DType::int32, 0});
    if (command.status) {
      files.outputs.push_back({*command.status,
                               {npy::scalar_type_of(DType::int32), shape_of(results.back())},
                               OutputSpec::Role::status});
    }
    Context host({.threads = 1});
    workspace_for_largest(host);  // The library refuses what it cannot do with blocks.
  }

  [[nodiscard]] Shape shape_of(const BlockArray& array) const {
    return {sizes.totals()[array.rank]};
  }

  Index workspace_for_largest(Context& host) const {
    const BlockPlan plan(host, std::array{sizes.largest()});
    const auto no_data = [&](const BlockArray& array) {
      return View(nullptr, array.dtype, Layout(Shape{array.block_shape(sizes.largest()).count()}));
    };
    std::vector<ConstView> given;
    std::vector<View> written;
    given.reserve(inputs.size());
    written.reserve(results.size());
    for (std::size_t i = 0; i < command.inputs.size(); ++i) given.emplace_back(no_data(inputs[i]));
    for (std::size_t i = 0; i < op.outputs.size(); ++i) written.push_back(no_data(results[i]));
    return static_cast<Index>(workspace_size(host, plan, op, given, written, command.options));
  }

  /// The most that a slot holds for so many units.
  [[nodiscard]] Index bytes_for(Index units) const {
    // The sizes, and a plan's tables as they grow.
    constexpr Index kBytesPerBlock = 128;
    const BlockCounts most = sizes.capacity(units);
    Index bytes = kBytesPerBlock * most[0];
    for (const auto* arrays : {&inputs, &results}) {
      for (std::size_t i = 0; const BlockArray& array : *arrays) {
        const auto size = static_cast<Index>(size_of(array.dtype));
        bytes += most[array.rank] * size;
        if (arrays == &inputs) {
          const npy::ScalarType stored = files.readers[i++].header().type;
          if (stored != npy::scalar_type_of(array.dtype)) bytes += most[array.rank] * stored.bytes;
        }
        // A check takes one block at a time, in double precision.
        if (command.checks || files.types.is_exact_product)
          bytes += (1 + kCheckCopies) * 2 * size * array.block_shape(sizes.largest()).count();
      }
    }
    return bytes;
  }

  const RunOp& command;
  const Op& op;
  Problem files;
  BlockSizes sizes;
  /// One for each of files.readers.
  std::vector<BlockArray> inputs;
  /// The outputs, then the status of an op that has one.
  std::vector<BlockArray> results;
};

/// The chunks' planner sees the units as rows of one array of bytes.
Workload workload_of(const BlockProblem& problem, const ContextOptions& rank) {
  // Only in large chunks are there enough blocks of each size to fill the SIMD lanes. So the
  // planner is shown a sixteenth of the bytes, each of which it is to count 16 times against the
  // memory.
  constexpr Index kEnlargement = 16;
  const Index per_unit = std::max<Index>(problem.bytes_for(1) - problem.bytes_for(0), kEnlargement);
  const Shape space{problem.sizes.units()};
  npy::Header rows;
  rows.type = npy::scalar_type_of(DType::uint8);
  rows.shape = {space[0], ceil_div(per_unit, kEnlargement)};
  Workload workload = Workload::of(space, {over_leading_axes(rows, 1, kEnlargement)});
  // A group of small blocks, with its kernel's scratch, takes less.
  constexpr Index kWorkspacePerThread = 1 << 20;
  Context host({.threads = 1, .instruction_set = rank.instruction_set});
  const Index per_thread = std::max(problem.workspace_for_largest(host), kWorkspacePerThread);
  workload.workspace = [per_thread, least = problem.bytes_for(0)](const Context& ctx,
                                                                  const Shape&) {
    return least + ctx.threads() * per_thread;
  };
  return workload;
}

class BlockSlot final : public Slot {
 public:
  BlockSlot(const BlockProblem& problem, const Chunks& chunks, const OutputFiles& files)
      : problem_(problem), command_(problem.command), files_(files), ctx_(chunks.context) {
    const BlockCounts most = problem.sizes.capacity(chunks.tile[0]);
    for (const BlockArray& array : problem.inputs)
      inputs_.emplace_back(ctx_, array.dtype, Shape{most[array.rank]});
    for (const BlockArray& array : problem.results)
      results_.emplace_back(ctx_, array.dtype, Shape{most[array.rank]});
  }

  void start(const Box& chunk, Tally& tally) override {
    Stopwatch clock;
    plan_.reset();
    problem_.sizes.read(chunk.origin[0], chunk.extents[0], blocks_);
    if (blocks_.sizes.empty()) return;
    std::vector<ConstView> inputs;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Layout layout = layout_of(problem_.inputs[i]);
      problem_.files.readers[i].read(box_of(problem_.inputs[i]), inputs_[i].on_host(layout),
                                     unconverted_);
      inputs_[i].upload(ctx_, layout);
      inputs.emplace_back(inputs_[i].on_device(layout));
    }
    tally.times.io += clock.lap();
    std::vector<View> outputs;
    outputs.reserve(results_.size());
    for (std::size_t i = 0; i < results_.size(); ++i)
      outputs.push_back(results_[i].on_device(layout_of(problem_.results[i])));
    const Solution call = call_on(std::move(inputs), outputs);
    if (call.old_values) copy(ctx_, *call.old_values, outputs.front());
    plan_.emplace(
        ctx_, blocks_.sizes,
        command_.has_column_major_blocks ? MatrixOrder::column_major : MatrixOrder::row_major);
    shoal::apply(ctx_, *plan_, problem_.op, call.inputs, outputs, call.options);
    for (std::size_t i = 0; i < results_.size(); ++i)
      results_[i].download(ctx_, layout_of(problem_.results[i]));
    tally.times.compute += clock.lap();
  }

  void finish(Tally& tally) override {
    if (!plan_) return;
    Stopwatch clock;
    ctx_.synchronize();
    tally.times.compute += clock.lap();
    if (command_.checks || problem_.files.types.is_exact_product) {
      for (Index block = 0; block < blocks_.counts[0]; ++block)
        check(*plan_, block, tally.findings);
      tally.times.check += clock.lap();
    }
    write(tally.findings);
    tally.times.io += clock.lap();
  }

 private:
  [[nodiscard]] Box box_of(const BlockArray& array) const {
    return {{blocks_.first[array.rank]}, {blocks_.counts[array.rank]}};
  }
  [[nodiscard]] Layout layout_of(const BlockArray& array) const {
    return Layout(box_of(array).extents);
  }

  /// Takes the old values off the end of the inputs, and the status off that of the results.
  [[nodiscard]] Solution call_on(std::vector<ConstView> inputs, std::vector<View>& results) const {
    Solution call{problem_.op, command_.options, std::move(inputs), {}};
    if (command_.accumulate) {
      call.old_values = call.inputs.back();
      call.inputs.pop_back();
    }
    if (problem_.op.reports_status) {
      call.options.status = results.back();
      results.pop_back();
    }
    call.outputs.assign(results.begin(), results.end());
    return call;
  }

  /// As a uniform batch of one.
  void check(const BlockPlan& plan, Index block, Findings& findings) const {
    const Index n = blocks_.sizes[block];
    const BlockCounts starts{block, plan.vector_offset(block), plan.matrix_offset(block)};
    const auto part_of = [&](const Staged& memory, const BlockArray& array) {
      const Shape shape = array.block_shape(n);
      const Index start = starts[array.rank];
      const View part =
          memory.on_host(layout_of(array)).slice(0, start, start + shape.count()).reshape(shape);
      return array.rank == 2 && command_.has_column_major_blocks ? part.permute({0, 2, 1}) : part;
    };
    std::vector<ConstView> inputs;
    std::vector<View> results;
    inputs.reserve(inputs_.size());
    results.reserve(results_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      inputs.emplace_back(part_of(inputs_[i], problem_.inputs[i]));
    for (std::size_t i = 0; i < results_.size(); ++i)
      results.push_back(part_of(results_[i], problem_.results[i]));
    const Solution solution = call_on(std::move(inputs), results);
    if (const NumberTypes& types = problem_.files.types; types.is_exact_product)
      check_exactness(command_, types.stands_for.value(), solution.inputs);
    if (command_.checks && n > 0) findings.merge({{}, worst_residual(solution)});
  }

  void write(Findings& findings) const {
    for (std::size_t i = 0; const OutputSpec& output : problem_.files.outputs) {
      const View result = results_[i].on_host(layout_of(problem_.results[i]));
      narrow_in_place(command_, result, output.array.header().type);
      files_.write(i, box_of(problem_.results[i]), result.data());
      ++i;
    }
    if (!problem_.op.reports_status) return;
    const View statuses = results_.back().on_host(layout_of(problem_.results.back()));
    const Box box{{blocks_.first[0]}, {blocks_.counts[0]}};
    findings.failures.merge(failures_in(statuses, box, {box.origin[0] + box.extents[0]}));
  }

  const BlockProblem& problem_;
  const RunOp& command_;
  const OutputFiles& files_;
  Context ctx_;
  std::vector<Staged> inputs_;
  std::vector<Staged> results_;
  std::vector<std::byte> unconverted_;
  BlockRange blocks_;
  /// Unless the chunk has no blocks.
  std::optional<BlockPlan> plan_;
};

Outcome stream_problem(Job& job, const BlockProblem& problem) {
  const RunOp& command = problem.command;
  const BlockSizes& sizes = problem.sizes;
  const std::string summary = fmt::format("{} blocks with {} rows and {} elements",
                                          sizes.totals()[0], sizes.totals()[1], sizes.totals()[2]);
  agree(
      job.comm(), problem.op.name,
      fmt::format("{}; {}: {}", headers_of(problem.files.readers), sizes.reader().name(), summary),
      [] {});
  job.choose_device_for(problem.op);

  Work work{std::string(problem.op.name),
            terms_of(command, problem.files),
            input_paths(command),
            problem.files.outputs,
            {},
            [&] {
              std::ranges::for_each(problem.files.readers, &npy::Reader::check_unchanged);
              sizes.reader().check_unchanged();
            }};
  work.inputs.push_back(sizes.reader().name());
  work.terms["--sizes"] = summary;
  work.terms["--sizes' time of last change"] = time_text(sizes.reader().file().changed());
  if (command.has_column_major_blocks) work.terms["--column-major"] = "given";
  if (sizes.totals()[0] > 0) {
    work.passes.push_back({workload_of(problem, job.context_options()), job.context_options(),
                           [&](const OutputFiles& files) -> MakeSlot {
                             return [&](const Chunks& chunks) {
                               return std::make_unique<BlockSlot>(problem, chunks, files);
                             };
                           }});
  }
  return stream(job, command.streaming, work);
}

}  // namespace

std::pair<Outcome, Index> stream_blocks(Job& job, const RunOp& command) {
  std::unique_ptr<BlockProblem> problem;
  agree(job.comm(), command.op->name, "opening",
        [&] { problem = std::make_unique<BlockProblem>(command); });
  return {stream_problem(job, *problem), problem->sizes.totals()[0]};
}

}  // namespace shoal::cli
