#include "src/conv/operands.hpp"

#include "src/call.hpp"
#include "src/channel_pieces.hpp"
#include "src/conv/shapes.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

constexpr std::string_view kOp = "conv";

/// Axes that are missing, or have extent 1, get stride 0.
ConvJob::Indices strides_of(const ConstChannelView& operand, bool channels_last) {
  const ConstView& storage = operand.storage();
  const auto stride = [&](int axis) {
    return storage.shape()[axis] > 1 ? storage.strides()[axis] : 0;
  };
  const int rank = operand.shape().rank();
  ConvJob::Indices strides{stride(0), stride(channels_last ? rank - 1 : 1)};
  for (int i = 2; i < rank; ++i)
    strides.at(ConvJob::kRank - rank + i) = stride(channels_last ? i - 1 : i);
  return strides;
}

ConvBlocks blocks_of(const ConstChannelView& operand) {
  if (!operand.is_blocked()) return {};
  return {operand.storage().shape().back(), operand.storage().strides().back()};
}

/// Stands for an operand where only its dtype and shape count.
ConstView model_of(const ConstChannelView& operand) {
  return {nullptr, operand.dtype(), Layout(operand.shape())};
}

}  // namespace

ConvJob conv_job(const ConstChannelView& x, const ConstView& w, const ConstChannelView& y,
                 const ConvOptions& options) {
  ConvJob job = with_inputs(model_of(x), w, options, [&](auto inputs) {
    return measure_conv(arguments_of(conv_op(), inputs), options);
  });
  job.x = x.storage().data();
  job.w = w.data();
  job.y = const_cast<void*>(y.storage().data());
  job.x_strides = strides_of(x, options.channels_last);
  job.w_strides = strides_of(w, false);
  job.y_strides = strides_of(y, options.channels_last);
  job.x_blocks = blocks_of(x);
  job.y_blocks = blocks_of(y);
  if (options.bias) {
    job.bias = options.bias->data();
    job.bias_stride = options.bias->strides()[0];
  }
  return job;
}

ConvJob checked_conv_job(const ConstChannelView& x, const ConstView& w, const ConstChannelView& y,
                         const ConvOptions& options) {
  if (options.channels_last && (x.is_blocked() || y.is_blocked())) {
    fail(kOp, "channels_last is set, but a blocked operand is (batch, channels, spatial axes...)");
  }
  const Shape shape = with_inputs(model_of(x), w, options, [&](auto inputs) {
    return describe(conv_op(), inputs, to_options(options)).output_shape(0);
  });
  check_form(conv_op(), {"y", y.dtype(), y.shape()}, x.dtype(), shape);
  return conv_job(x, w, y, options);
}

std::size_t conv_workspace_size(const Context& ctx, const ConvJob& job) {
  if (job.batch * job.outputs * job.pixels() == 0) return 0;
  return ctx.device().kind == DeviceKind::cpu ? cpu::workspace_size(ctx, job)
                                              : cuda::workspace_size(ctx, job);
}

void convolve(Context& ctx, const ConstChannelView& x, const ConstView& w, const ChannelView& y,
              const ConvOptions& options, KeptKernels* kept) {
  ConvJob job = checked_conv_job(x, w, y, options);
  job.kept = kept;
  job.keeps_weights = kept != nullptr;
  with_inputs(x.storage(), w, options, [&](auto inputs) {
    const Options values = {};
    const Geometry geometry = {};
    const Call call{conv_op(), ctx, inputs, {&y.storage(), 1}, values, geometry};
    check_memory(call);
    if (y.storage().count() == 0) return;
    const auto run = ctx.device().kind == DeviceKind::cpu ? cpu::run : cuda::run;
    run(ctx, job, checked_workspace(ctx, call, conv_workspace_size(ctx, job)));
  });
  zero_padding(ctx, y);
}

}  // namespace shoal
