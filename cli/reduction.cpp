#include "cli/reduction.hpp"

#include <algorithm>
#include <memory>

#include "cli/op_slot.hpp"
#include "cli/residual.hpp"
#include "src/call.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

constexpr std::size_t kScratch = 1;

/// The scratch file has one row for each piece, shaped as the output but without its axes of extent
/// 1. Its elements are whole partial results, trailing axes and all.
class Pieces {
 public:
  Pieces(const RunOp& command, const Problem& problem)
      : call_(*command.op, problem.arguments, command.options),
        workload_(problem.workload),
        output_(problem.output(0).header.shape) {
    for (int axis = 0; axis < workload_.space.rank(); ++axis) {
      const bool is_reduced = workload_.rules[axis] == AxisRule::fixed;
      grid_.push_back(is_reduced ? ceil_div(workload_.space[axis], workload_.seed[axis]) : 1);
    }
  }

  [[nodiscard]] const PartialCall& call() const { return call_; }
  [[nodiscard]] Index count() const { return grid_.count(); }
  [[nodiscard]] Index element_bytes() const {
    return call_.form().trailing.count() * static_cast<Index>(size_of(call_.form().dtype));
  }

  [[nodiscard]] npy::Writer scratch() const {
    return {{npy::Kind::unsigned_integer, static_cast<int>(element_bytes())},
            box_for(0, count(), whole_box(output_)).extents};
  }

  /// The pieces from `first` on, for a box of the output.
  [[nodiscard]] Box box_for(Index first, Index count, const Box& output) const {
    Box box{{first}, {count}};
    for (int axis = 0; axis < output_.rank(); ++axis) {
      if (output_[axis] == 1) continue;
      box.origin.push_back(output.origin[axis]);
      box.extents.push_back(output.extents[axis]);
    }
    return box;
  }

  [[nodiscard]] Index number_of(const Box& chunk) const {
    Index number = 0;
    for (int axis = 0; axis < grid_.rank(); ++axis) {
      if (grid_[axis] > 1)
        number = number * grid_[axis] + chunk.origin[axis] / workload_.seed[axis];
    }
    return number;
  }

  /// How many are read and combined at once.
  [[nodiscard]] Index group() const {
    constexpr Index kBytes = 64 << 10;
    constexpr Index kLeast = 8;
    return std::min(count(), std::max(kLeast, kBytes / element_bytes() / output_.count()));
  }

 private:
  PartialCall call_;
  const Workload& workload_;
  Shape output_;
  /// The pieces along each axis of the space.
  Shape grid_;
};

class PieceSlot final : public InputSlot {
 public:
  PieceSlot(const RunOp& command, const Problem& problem, const Pieces& pieces,
            const Chunks& chunks, const OutputFiles& files)
      : InputSlot(command, problem, chunks),
        pieces_(pieces),
        files_(files),
        partial_(context(), pieces.call().form().dtype,
                 layout_of(whole_box(chunks.slice)).shape()) {}

 private:
  [[nodiscard]] Layout layout_of(const Box& slice) const {
    return Layout(pieces_.call().shape_for(problem().output(0).box_for(slice).extents));
  }

  void launch(const Box& slice) override {
    pieces_.call().compute(context(), on_device(slice), partial_.on_device(layout_of(slice)));
    partial_.download(context(), layout_of(slice));
  }

  /// The piece is finished and checked as if it were the whole call.
  double residual_of(const Box& slice) override {
    const Op& op = *command().op;
    Context host({.threads = 1});
    Solution solution{op, command().options, on_host(slice), {}};
    const Tensor result = allocate_outputs(host, op, solution.inputs, solution.options).front();
    PartialCall(op, arguments_of(op, solution.inputs), solution.options)
        .finish(host, partial_.on_host(layout_of(slice)), result);
    solution.outputs.push_back(result);
    return worst_residual(solution);
  }

  void write(const Box& slice, Findings& /*findings*/) override {
    const Box box =
        pieces_.box_for(pieces_.number_of(slice), 1, problem().output(0).box_for(slice));
    files_.write(kScratch, box, partial_.on_host(layout_of(slice)).data());
  }

  const Pieces& pieces_;
  const OutputFiles& files_;
  Staged partial_;
};

/// Its chunks are boxes of the output.
class CombiningSlot final : public Slot {
 public:
  CombiningSlot(const RunOp& command, const Problem& problem, const Pieces& pieces,
                const npy::Reader& scratch, const Chunks& chunks, const OutputFiles& files)
      : command_(command),
        pieces_(pieces),
        scratch_(scratch),
        files_(files),
        written_(problem.output(0).header.type),
        ctx_(chunks.context),
        rows_(ctx_, pieces.call().form().dtype, rows_shape(pieces.group() + 1, chunks.tile)),
        result_(ctx_, problem.geometry.output_dtypes[0], chunks.tile) {}

  void start(const Box& chunk, Tally& tally) override {
    Stopwatch clock;
    const PartialCall& call = pieces_.call();
    const View rows = rows_.view().with(Layout(rows_shape(pieces_.group() + 1, chunk.extents)));
    const View total = rows.slice(0, 0, 1);
    for (Index first = 0; first < pieces_.count(); first += pieces_.group()) {
      // The first group's own total starts the grand one, and later groups follow it in memory.
      const View group = rows.slice(0, first == 0 ? 0 : 1, rows.shape()[0]);
      Index count = std::min(pieces_.group(), pieces_.count() - first);
      scratch_.read_bytes(pieces_.box_for(first, count, chunk), group.data());
      tally.times.io += clock.lap();
      for (; count > 1; count -= count / 2) {
        call.merge(ctx_, group.slice(0, count - count / 2, count), group.slice(0, 0, count / 2));
      }
      if (first > 0) call.merge(ctx_, group.slice(0, 0, 1), total);
      tally.times.compute += clock.lap();
    }
    const View result = result_.view().with(Layout(chunk.extents));
    call.finish(ctx_, total.with(Layout(call.shape_for(chunk.extents))), result);
    narrow_in_place(command_, result, written_);
    tally.times.compute += clock.lap();
    files_.write(0, chunk, result.data());
    tally.times.io += clock.lap();
  }

 private:
  [[nodiscard]] Shape rows_shape(Index rows, const Shape& output) const {
    return pieces_.call().shape_for({rows, output.count()});
  }

  const RunOp& command_;
  const Pieces& pieces_;
  const npy::Reader& scratch_;
  const OutputFiles& files_;
  npy::ScalarType written_;
  Context ctx_;
  Tensor rows_;
  Tensor result_;
};

}  // namespace

bool is_reduced_in_pieces(const Problem& problem) {
  const Workload& workload = problem.workload;
  for (int axis = 0; axis < workload.space.rank(); ++axis) {
    if (workload.rules[axis] == AxisRule::fixed && workload.seed[axis] < workload.space[axis]) {
      return true;
    }
  }
  return false;
}

void add_reduction(const RunOp& command, const Problem& problem, const ContextOptions& rank,
                   Work& work) {
  const auto pieces = std::make_shared<const Pieces>(command, problem);
  work.outputs.push_back({command.outputs.front(), pieces->scratch(), OutputSpec::Role::scratch});
  work.terms["the shape of a piece"] = to_string(problem.workload.seed);
  work.terms["the size of a partial result"] = std::to_string(pieces->element_bytes());

  Workload cutting = problem.workload;
  cutting.operands.back().held_bytes += pieces->element_bytes();
  work.passes.push_back({cutting, rank, [&, pieces](const OutputFiles& files) -> MakeSlot {
                           return [&, pieces](const Chunks& chunks) {
                             return std::make_unique<PieceSlot>(command, problem, *pieces, chunks,
                                                                files);
                           };
                         }});

  const Operand& output = problem.output(0);
  const Shape& shape = output.header.shape;
  const Index held = output.held_bytes + (pieces->group() + 1) * pieces->element_bytes();
  work.passes.push_back(
      {Workload::of(shape, {over_leading_axes(output.header, shape.rank(), held)}),
       {.threads = rank.threads, .instruction_set = rank.instruction_set},
       [&, pieces](const OutputFiles& files) -> MakeSlot {
         const auto scratch = std::make_shared<const npy::Reader>(files.read_back(kScratch));
         return [&, pieces, scratch](const Chunks& chunks) {
           return std::make_unique<CombiningSlot>(command, problem, *pieces, *scratch, chunks,
                                                  files);
         };
       }});
}

}  // namespace shoal::cli
