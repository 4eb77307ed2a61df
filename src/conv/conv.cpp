#include "shoal/conv.hpp"

#include <array>

#include "src/call.hpp"
#include "src/conv/operands.hpp"
#include "src/conv/shapes.hpp"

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

ConvJob job_for(const Call& call) {
  ConvOptions options = typed(call.options);
  if (call.inputs.size() > 2) options.bias = call.inputs[2];
  return conv_job(call.inputs[0], call.inputs[1], call.outputs[0], options);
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

void conv(Context& ctx, const ConstChannelView& x, const ConstView& w, const ChannelView& y,
          const ConvOptions& options) {
  if (x.is_blocked() || y.is_blocked()) return convolve(ctx, x, w, y, options, nullptr);
  with_inputs(x.storage(), w, options, [&](auto inputs) {
    shoal::apply(ctx, conv_op(), inputs, {&y.storage(), 1}, to_options(options));
  });
}

Tensor conv(Context& ctx, const ConstView& x, const ConstView& w, const ConvOptions& options) {
  return with_inputs(x, w, options, [&](auto inputs) {
    return shoal::apply(ctx, conv_op(), inputs, to_options(options)).front();
  });
}

}  // namespace shoal
