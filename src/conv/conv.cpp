#include "shoal/conv.hpp"

#include <array>

#include "shoal/channels.hpp"
#include "src/call.hpp"
#include "src/conv/shapes.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

constexpr std::array<std::string_view, 3> kAutoPads{"none", "same_upper", "same_lower"};

// In the order of to_options().
constexpr std::array kOptions{
    OptionSpec{"stride", "For each spatial axis, or one for all; 1 by default", Shape()},
    OptionSpec{"pad", "Zeros before each spatial axis and then after each, or one for all",
               Shape()},
    OptionSpec{"auto_pad",
               "Pads so that n values give ceil(n / stride); upper puts an odd zero last",
               choice_value(AutoPad::none), kAutoPads},
    OptionSpec{"dilation", "For each spatial axis, or one for all; 1 by default", Shape()},
    OptionSpec{"groups", "Cuts the channels into groups that are convolved apart", std::int64_t{1}},
    OptionSpec{"relu", "Replaces negative results by 0", false},
    OptionSpec{"channels_last", "The axes of x and y are (batch, spatial axes..., channels)",
               false}};

ConvOptions typed(const Options& options) {
  return {.stride = list_option(options, 0),
          .pad = list_option(options, 1),
          .auto_pad = choice_option<AutoPad>(options, 2),
          .dilation = list_option(options, 3),
          .groups = integer_option(options, 4),
          .relu = flag_option(options, 5),
          .channels_last = flag_option(options, 6)};
}

Geometry conv_geometry(const Op&, std::span<const Argument> inputs, const Options& values) {
  const ConvOptions options = typed(values);
  const int rank = inputs[0].shape.rank();
  const Shape y = conv_output_shape(measure_conv(inputs, options), rank - 2, options.channels_last);
  Geometry geometry;
  geometry.batch = {y[0]};
  geometry.input_core_ranks = {rank - 1, rank};
  if (inputs.size() > 2) geometry.input_core_ranks.push_back(1);
  geometry.output_cores = {y.axes(1, rank)};
  return geometry;
}

/// Axes that are missing, or have extent 1, get stride 0.
ConvJob::Indices strides_of(const ConstView& operand, bool channels_last) {
  const auto stride = [&](int axis) {
    return operand.shape()[axis] > 1 ? operand.strides()[axis] : 0;
  };
  const int rank = operand.rank();
  ConvJob::Indices strides{stride(0), stride(channels_last ? rank - 1 : 1)};
  for (int i = 2; i < rank; ++i)
    strides.at(ConvJob::kRank - rank + i) = stride(channels_last ? i - 1 : i);
  return strides;
}

ConvJob job_for(const Call& call) {
  const ConvOptions options = typed(call.options);
  ConvJob job = measure_conv(arguments_of(call.op, call.inputs), options);
  job.x = call.inputs[0].data();
  job.w = call.inputs[1].data();
  job.y = call.outputs[0].data();
  job.x_strides = strides_of(call.inputs[0], options.channels_last);
  job.w_strides = strides_of(call.inputs[1], false);
  job.y_strides = strides_of(call.outputs[0], options.channels_last);
  if (job.has_bias) {
    job.bias = call.inputs[2].data();
    job.bias_stride = call.inputs[2].strides()[0];
  }
  return job;
}

template <std::size_t (*Measure)(const Context&, const ConvJob&),
          void (*Run)(const Context&, const ConvJob&, std::byte*)>
constexpr Kernel kKernel{[](const Call& call) {
                           return call.outputs[0].count() == 0 ? 0
                                                               : Measure(call.ctx, job_for(call));
                         },
                         [](const Call& call, std::byte* workspace) {
                           if (call.outputs[0].count() > 0) Run(call.ctx, job_for(call), workspace);
                           return Failures();
                         }};

/// Small sizes have few channels and large ones many, so that examples reach every kernel.
void amend_example(Example& example, std::int64_t count, std::int64_t size) {
  const std::int64_t channels = std::min<std::int64_t>(size, 16);
  const std::int64_t height = std::min<std::int64_t>(size, 8);
  example.inputs = {{count, channels, height, size}, {channels, channels, 3, 3}, {channels}};
  example.options = to_options(ConvOptions{.pad = {1}});
}

/// Calls `use` with the op's inputs.
template <class Use>
auto with_inputs(const ConstView& x, const ConstView& w, const ConvOptions& options,
                 const Use& use) {
  const std::array inputs{x, w, options.bias.value_or(w)};
  return use(std::span(inputs).first(options.bias ? 3 : 2));
}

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

const Op& conv_op() {
  static constexpr std::array kInputs{
      OperandSpec{"x", "chw"}, OperandSpec{"w", "mcrs"},
      OperandSpec{.name = "bias", .axes = "m", .is_optional = true}};
  static constexpr std::array kOutputs{OperandSpec{"y", "mpq"}};
  static constexpr std::array kDTypes{DType::float32, DType::float64};
  static const Op op{.name = "conv",
                     .summary = "Convolve in 1, 2 or 3 dimensions",
                     .inputs = kInputs,
                     .outputs = kOutputs,
                     .dtypes = kDTypes,
                     .options = kOptions,
                     .geometry = conv_geometry,
                     .amend_example = amend_example,
                     .cpu = kKernel<cpu::workspace_size, cpu::run>,
                     .cuda = kKernel<cuda::workspace_size, cuda::run>};
  return op;
}

Options to_options(const ConvOptions& options) {
  return {{options.stride, options.pad, choice_value(options.auto_pad), options.dilation,
           options.groups, options.relu, options.channels_last}};
}

void conv(Context& ctx, const ConstView& x, const ConstView& w, const View& y,
          const ConvOptions& options) {
  with_inputs(x, w, options, [&](auto inputs) {
    shoal::apply(ctx, conv_op(), inputs, {&y, 1}, to_options(options));
  });
}

Tensor conv(Context& ctx, const ConstView& x, const ConstView& w, const ConvOptions& options) {
  return with_inputs(x, w, options, [&](auto inputs) {
    return shoal::apply(ctx, conv_op(), inputs, to_options(options)).front();
  });
}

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

std::size_t ConvPlan::workspace_size(const Context& ctx) const {
  const View y(nullptr, dtype_, output_);
  return with_inputs(
      {nullptr, dtype_, input_}, {nullptr, dtype_, weights_}, options_, [&](auto inputs) {
        return shoal::workspace_size(ctx, conv_op(), inputs, {&y, 1}, to_options(options_));
      });
}

void ConvPlan::run(Context& ctx, const ConstView& x, const ConstView& w, const View& y) const {
  if (x.dtype() != dtype_ || x.shape() != input_.shape() || w.shape() != weights_.shape()) {
    fail("conv", "x is {} {} and w is {}, but the plan is for {} {} and {}", name_of(x.dtype()),
         to_string(x.shape()), to_string(w.shape()), name_of(dtype_), to_string(input_.shape()),
         to_string(weights_.shape()));
  }
  conv(ctx, x, w, y, options_);
}

}  // namespace shoal
