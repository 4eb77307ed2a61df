#include "shoal/split.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "shoal/elementwise.hpp"
#include "src/call.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

SplitAxis batch_axis(const Geometry& geometry, std::span<const Argument> inputs, int axis) {
  SplitAxis split{.extent = geometry.batch[axis], .batch_axis = axis};
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Shape& shape = inputs[i].shape;
    const int own = axis - geometry.batch.rank() + shape.rank() - geometry.input_core_ranks[i];
    const bool has_axis = own >= 0 && shape[own] == split.extent;
    split.inputs.push_back(has_axis ? std::optional(own) : std::nullopt);
  }
  for (int i = 0; i < geometry.output_cores.size(); ++i) split.outputs.push_back(axis);
  return split;
}

/// The axis that a letter stands for in an operand of `rank` axes.
std::optional<int> find_letter(std::string_view letters, char letter, int rank) {
  const std::size_t place = letters.find(letter);
  if (place == std::string_view::npos) return std::nullopt;
  return rank - static_cast<int>(letters.size() - place);
}

SplitAxis core_axis(const Op& op, const Geometry& geometry, std::span<const Argument> inputs,
                    char letter) {
  SplitAxis split;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    split.inputs.push_back(find_letter(geometry.input_axes[i], letter, inputs[i].shape.rank()));
    if (split.inputs[i]) split.extent = inputs[i].shape[*split.inputs[i]];
  }
  split.outputs.push_back(find_letter(op.outputs[0].axes, letter, geometry.output_shape(0).rank()));
  split.is_reduced = !split.outputs[0];
  return split;
}

}  // namespace

std::vector<SplitAxis> split_axes(const Op& op, std::span<const Argument> inputs,
                                  const Options& options) {
  const Geometry geometry = describe(op, inputs, options);
  if (op.split_axes != nullptr) return op.split_axes(op, inputs, options);
  std::string letters;
  if (op.accumulates_with) {
    letters = op.outputs[0].axes;
    for (const char letter : geometry.input_axes[0]) {
      if (letters.find(letter) == std::string::npos) letters += letter;
    }
  }
  std::vector<SplitAxis> axes;
  axes.reserve(geometry.batch.rank() + letters.size());
  for (int axis = 0; axis < geometry.batch.rank(); ++axis) {
    axes.push_back(batch_axis(geometry, inputs, axis));
  }
  for (const char letter : letters) axes.push_back(core_axis(op, geometry, inputs, letter));
  return axes;
}

void combine(Context& ctx, Combine how, const ConstView& a, const ConstView& b, const View& to) {
  constexpr std::array kOps{BinaryOp::add, BinaryOp::minimum, BinaryOp::maximum};
  binary(ctx, kOps.at(static_cast<std::size_t>(how)), a, b, to);
}

PartialCall::PartialCall(const Op& op, std::span<const Argument> inputs, const Options& options)
    : op_(&op), options_(options), input_dtype_(describe(op, inputs, options).dtype) {
  const std::vector<SplitAxis> axes = split_axes(op, inputs, options);
  if (std::ranges::none_of(axes, &SplitAxis::is_reduced)) {
    fail(op.name, "this call reduces no axis, so it has no partial results");
  }
  for (const SplitAxis& axis : axes) terms_ *= axis.is_reduced ? axis.extent : 1;
  form_ = op.reducer != nullptr ? op.reducer->form(op, input_dtype_)
                                : PartialForm{Combine::sum, input_dtype_};
}

void PartialCall::compute(Context& ctx, std::span<const ConstView> inputs,
                          const View& partial) const {
  if (op_->reducer != nullptr) {
    op_->reducer->compute(ctx, *op_, inputs[0], partial, options_);
    return;
  }
  Options product_alone = options_;
  product_alone.values[*op_->accumulates_with] = std::complex<double>(0);
  shoal::apply(ctx, *op_, inputs, {&partial, 1}, product_alone);
}

void PartialCall::merge(Context& ctx, const ConstView& partial, const View& total) const {
  combine(ctx, form_.combine, total, partial, total);
}

void PartialCall::finish(Context& ctx, const ConstView& total, const View& output) const {
  if (op_->reducer != nullptr) {
    op_->reducer->finish(ctx, *op_, input_dtype_, terms_, total, output);
    return;
  }
  const std::complex<double> beta = scalar_option(options_, *op_->accumulates_with);
  if (beta == 0.0) {
    copy(ctx, total, output);
    return;
  }
  if (beta != 1.0) multiply(ctx, output, beta, output);
  add(ctx, output, total, output);
}

}  // namespace shoal
