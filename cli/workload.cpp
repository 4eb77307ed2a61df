#include "cli/workload.hpp"

#include <algorithm>
#include <numeric>

#include "cli/equations.hpp"
#include "cli/residual.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

/// The operands, as yet without their axes.
std::vector<Operand> operands_of(const RunOp& command, const Problem& problem) {
  const NumberTypes& types = problem.types;
  const bool compares = command.checks && equation_of(*command.op, command.options) == nullptr;
  std::vector<Operand> operands;
  const auto add = [&](const npy::Header& header, DType dtype) {
    const auto bytes = static_cast<Index>(size_of(dtype));
    const bool converts = header.type != npy::scalar_type_of(dtype);
    const Index copies = 1 + (compares ? kCheckCopies : 0) + (types.is_exact_product ? 1 : 0);
    operands.push_back({header, {}, copies * bytes + (converts ? header.type.bytes : 0)});
  };
  for (std::size_t i = 0; i < problem.readers.size(); ++i) {
    add(problem.readers[i].header(), types.inputs[i]);
  }
  for (int i = 0; i < problem.geometry.output_dtypes.size(); ++i) {
    add(problem.outputs[i].array.header(), problem.geometry.output_dtypes[i]);
  }
  if (command.op->reports_status) {
    add({npy::scalar_type_of(DType::int32), problem.geometry.batch}, DType::int32);
  }
  return operands;
}

/// The axis of each operand, in the order of operands_of().
std::vector<std::optional<int>> own_axes(const RunOp& command, const SplitAxis& axis) {
  std::vector<std::optional<int>> own(axis.inputs.begin(), axis.inputs.end());
  if (command.accumulate) own.push_back(axis.outputs[0]);
  own.insert(own.end(), axis.outputs.begin(), axis.outputs.end());
  if (command.op->reports_status) own.push_back(axis.batch_axis);
  return own;
}

/// Cuts the reduced axes into pieces that depend on the input's header alone. So a sum has the same
/// terms in the same order on any number of ranks and threads, and under any --memory.
void choose_pieces(Workload& workload) {
  constexpr Index kBytesPerPiece = 512 << 10;
  // This keeps the partial results, which go through the disk, small beside the input.
  constexpr Index kLeastTerms = 256;
  const Operand& input = workload.operands.front();
  std::vector<int> by_stride(input.axes.size());
  std::iota(by_stride.begin(), by_stride.end(), 0);
  std::ranges::sort(by_stride, {}, [&](int axis) {
    return input.axes[axis].value_or(0) * (input.header.fortran_order ? 1 : -1);
  });
  Index room = kBytesPerPiece / input.header.type.bytes;
  Index terms = 1;
  for (const int axis : by_stride) {
    Index extent = workload.space[axis];
    if (workload.rules[axis] == AxisRule::fixed) {
      extent = std::min(extent, std::max(room, ceil_div(kLeastTerms, terms)));
      workload.seed[axis] = extent;
      terms *= extent;
    }
    room /= extent;
  }
}

Index workspace_for(const RunOp& command, const Problem& problem, const Context& ctx,
                    const Shape& tile) {
  std::vector<ConstView> inputs;
  std::vector<View> outputs;
  inputs.reserve(command.inputs.size());
  outputs.reserve(command.outputs.size());
  for (std::size_t i = 0; i < command.inputs.size(); ++i) {
    const Operand& input = problem.workload.operands[i];
    inputs.emplace_back(nullptr, problem.types.inputs[i],
                        input.header.layout(input.shape_for(tile)));
  }
  for (int i = 0; i < problem.geometry.output_dtypes.size(); ++i) {
    outputs.emplace_back(nullptr, problem.geometry.output_dtypes[i],
                         problem.output(i).header.layout(problem.output(i).shape_for(tile)));
  }
  auto bytes =
      static_cast<Index>(workspace_size(ctx, *command.op, inputs, outputs, command.options));
  if (command.checks && equation_of(*command.op, command.options) != nullptr) {
    // An equation takes one item at a time, in double precision.
    const Index wide = is_complex(problem.geometry.dtype) ? 16 : 8;
    Shape item = tile;
    for (int axis = 0; axis < tile.rank(); ++axis) {
      if (problem.workload.rules[axis] == AxisRule::free) item[axis] = 1;
    }
    for (const Operand& operand : problem.workload.operands) {
      bytes += (1 + kCheckCopies) * wide * operand.shape_for(item).count();
    }
  }
  return bytes;
}

}  // namespace

void lay_out_work(const RunOp& command, Problem& problem) {
  const Op& op = *command.op;
  Workload& workload = problem.workload;
  workload.operands = operands_of(command, problem);
  const bool writes = std::ranges::any_of(problem.outputs, [](const OutputSpec& output) {
    return output.array.header().data_bytes() > 0;
  });
  // A system with no right-hand sides writes nothing, but may still be singular.
  problem.has_work = writes || (op.reports_status && problem.geometry.batch.count() > 0 &&
                                problem.arguments[0].shape.count() > 0);
  if (!problem.has_work) return;

  for (const SplitAxis& axis : split_axes(op, problem.arguments, command.options)) {
    // A product's sums stay whole, so that they have the bits that the library gives.
    const bool is_in_product = op.accumulates_with && !axis.batch_axis;
    if (axis.extent <= 1 || (is_in_product && axis.is_reduced)) continue;
    const std::vector<std::optional<int>> own = own_axes(command, axis);
    for (std::size_t i = 0; i < own.size(); ++i) workload.operands[i].axes.push_back(own[i]);
    // A file of a few bytes can hold any number of empty matrices, which all fare alike.
    workload.space.push_back(writes || own[0] ? axis.extent : 1);
    problem.numbering.push_back(axis.extent);
    const AxisRule rule = axis.is_reduced ? AxisRule::fixed : AxisRule::free;
    workload.rules.push_back(is_in_product ? AxisRule::whole : rule);
    workload.seed.push_back(is_in_product ? axis.extent : 1);
  }
  if (op.reducer != nullptr) choose_pieces(workload);
  workload.workspace = [&](const Context& ctx, const Shape& tile) {
    return workspace_for(command, problem, ctx, tile);
  };
}

}  // namespace shoal::cli
