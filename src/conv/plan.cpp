#include <algorithm>
#include <utility>

#include "src/call.hpp"
#include "src/conv/kept_kernels.hpp"
#include "src/conv/operands.hpp"
#include "src/conv/shapes.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

constexpr std::string_view kOp = "conv";

/// Packed, with channels outermost or innermost, for a shape that may name them last.
Layout preferred(const Shape& shape, bool named_last, bool innermost) {
  if (named_last == innermost) return Layout(shape);
  if (innermost) return channels_last(shape);
  const int last = shape.rank() - 1;
  Strides priority = shape;
  for (int axis = 1; axis < last; ++axis) priority[axis] = last - axis;
  priority[last] = last;
  priority[0] = last + 1;
  return Layout::packed_like(shape, priority);
}

}  // namespace

struct ConvPlan::Weights {
  explicit Weights(Tensor copy) : values(std::move(copy)) {}

  Tensor values;
  KeptKernels kernels;
};

ConvPlan::ConvPlan(const Context& ctx, DType dtype, const Shape& x, const Shape& w,
                   const ConvOptions& options)
    : options_(options), dtype_(dtype), input_(x), weights_(w), output_(Shape()) {
  with_inputs({nullptr, dtype, input_}, {nullptr, dtype, weights_}, options, [&](auto inputs) {
    const Shape y = describe(conv_op(), inputs, to_options(options)).output_shape(0);
    const ConvJob job = measure_conv(arguments_of(conv_op(), inputs), options);
    const bool innermost =
        ctx.device().kind == DeviceKind::cpu && cpu::prefers_channels_last(ctx, job);
    input_ = preferred(x, options.channels_last, innermost);
    weights_ = preferred(w, false, innermost);
    output_ = preferred(y, options.channels_last, innermost);
  });
}

void ConvPlan::check(const ConstChannelView& x, const ConstView& w) const {
  if (x.dtype() != dtype_ || x.shape() != input_.shape() || w.shape() != weights_.shape()) {
    fail(kOp, "x is {} {} and w is {}, but the plan is for {} {} and {}", name_of(x.dtype()),
         to_string(x.shape()), to_string(w.shape()), name_of(dtype_), to_string(input_.shape()),
         to_string(weights_.shape()));
  }
}

std::size_t ConvPlan::workspace_size(const Context& ctx) const {
  return workspace_size(ctx, ConstView(nullptr, dtype_, input_),
                        ConstView(nullptr, dtype_, output_));
}

std::size_t ConvPlan::workspace_size(const Context& ctx, const ConstChannelView& x,
                                     const ConstChannelView& y) const {
  const ConstView w(nullptr, dtype_, weights_);
  check(x, w);
  ConvJob job = checked_conv_job(x, w, y, options_);
  const std::size_t with_weights_passed = conv_workspace_size(ctx, job);
  job.keeps_weights = true;
  return Context::padded_workspace_size(
      std::max(with_weights_passed, conv_workspace_size(ctx, job)));
}

void ConvPlan::run(Context& ctx, const ConstChannelView& x, const ConstView& w,
                   const ChannelView& y) const {
  check(x, w);
  conv(ctx, x, w, y, options_);
}

void ConvPlan::set_weights(Context& ctx, const ConstView& w) {
  if (w.dtype() != dtype_ || w.shape() != weights_.shape()) {
    fail(kOp, "w is {} {}, but the plan is for {} {}", name_of(w.dtype()), to_string(w.shape()),
         name_of(dtype_), to_string(weights_.shape()));
  }
  auto kept = std::make_shared<Weights>(Tensor(ctx, dtype_, weights_));
  copy(ctx, w, kept->values);
  kept_ = std::move(kept);
}

void ConvPlan::run(Context& ctx, const ConstChannelView& x, const ChannelView& y) const {
  if (!kept_) fail(kOp, "the plan has no weights; call set_weights(), or pass them to run()");
  check(x, kept_->values);
  convolve(ctx, x, kept_->values, y, options_, &kept_->kernels);
}

}  // namespace shoal
