// cast, quantize and dequantize.

#include "shoal/convert.hpp"

#include <array>

#include "src/elementwise/lowering.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

constexpr int kScale = 1;
constexpr OptionSpec kScaleSpec{"scale", "The step between quantised values; it must be given",
                                std::monostate()};
constexpr OptionSpec kZeroPointSpec{"zero_point", "The quantised value that stands for 0",
                                    std::int64_t{0}};

Geometry geometry_with(const Op& op, std::span<const Argument> inputs, DType out) {
  Geometry geometry = match_signature(op, inputs, std::array{std::string_view()});
  geometry.output_dtypes.push_back(out);
  return geometry;
}

Geometry cast_geometry(const Op& op, std::span<const Argument> inputs, const Options& options) {
  return geometry_with(op, inputs, choose_out_dtype(op, options, kAllDTypes, inputs[0].dtype));
}

Geometry quantized_geometry(const Op& op, std::span<const Argument> inputs,
                            const Options& options) {
  if (!is_given(options, kScale)) fail(op.name, "scale must be given");
  const DType in = inputs[0].dtype;
  const bool quantizes = is_floating(in);
  const DType out = quantizes ? choose_out_dtype(op, options, kQuantizedDTypes, DType::int8)
                              : choose_out_dtype(op, options, kRealDTypes, DType::float32);
  check_quantization(op, options, kScale, quantizes ? out : in, quantizes ? in : out);
  return geometry_with(op, inputs, out);
}

ElementwiseJob lower(const Call& call) {
  ElementwiseJob job = job_for(call);
  job.computed = job.out_dtype;
  if (call.options.values.size() == kScale) return job;
  if (is_floating(job.a.dtype)) {
    job.computed = job.a.dtype;
    job.out_quantizer = quantizer_at(call.options, kScale);
  } else {
    job.a.quantizer = quantizer_at(call.options, kScale);
  }
  return job;
}

Op describe_conversion(std::string_view name, std::string_view summary,
                       std::span<const DType> dtypes, std::span<const OptionSpec> options) {
  static constexpr std::array kInputs{OperandSpec{"x", ""}};
  static constexpr std::array kOutputs{OperandSpec{"y", "", 0}};
  const bool has_scale = options.size() > kScale;
  const auto give_scale = [](Example& example, std::int64_t, std::int64_t) {
    example.options.values[kScale] = std::complex(1.0 / 64);
  };
  return {.name = name,
          .summary = summary,
          .inputs = kInputs,
          .outputs = kOutputs,
          .dtypes = dtypes,
          .options = options,
          .geometry = has_scale ? quantized_geometry : cast_geometry,
          .amend_example = has_scale ? +give_scale : nullptr,
          .cpu = kElementwiseKernel<lower>,
          .cuda = kElementwiseKernel<lower>};
}

}  // namespace

const Op& cast_op() {
  static constexpr std::array kOptions{out_dtype_spec("The dtype to convert to")};
  static const Op op =
      describe_conversion("cast", "Convert to another dtype", kAllDTypes, kOptions);
  return op;
}

const Op& quantize_op() {
  static constexpr std::array kOptions{out_dtype_spec("int8 or uint8"), kScaleSpec, kZeroPointSpec};
  static const Op op =
      describe_conversion("quantize", "Round floats to int8 or uint8 steps", kRealDTypes, kOptions);
  return op;
}

const Op& dequantize_op() {
  static constexpr std::array kOptions{out_dtype_spec("float32 or float64"), kScaleSpec,
                                       kZeroPointSpec};
  static const Op op = describe_conversion(
      "dequantize", "The floats that quantised values stand for", kQuantizedDTypes, kOptions);
  return op;
}

Options conversion_options(DType to, const std::optional<Quantization>& quantization) {
  Options options{{out_dtype_value(to)}};
  if (quantization) push_quantization(options, quantization);
  return options;
}

void cast(Context& ctx, const ConstView& x, const View& y) {
  apply(ctx, cast_op(), {&x, 1}, {&y, 1}, conversion_options(y.dtype()));
}

Tensor cast(Context& ctx, const ConstView& x, DType dtype) {
  return apply(ctx, cast_op(), {&x, 1}, conversion_options(dtype)).front();
}

void quantize(Context& ctx, const ConstView& x, const View& q, const Quantization& quantization) {
  apply(ctx, quantize_op(), {&x, 1}, {&q, 1}, conversion_options(q.dtype(), quantization));
}

Tensor quantize(Context& ctx, const ConstView& x, DType dtype, const Quantization& quantization) {
  return apply(ctx, quantize_op(), {&x, 1}, conversion_options(dtype, quantization)).front();
}

void dequantize(Context& ctx, const ConstView& q, const View& x, const Quantization& quantization) {
  apply(ctx, dequantize_op(), {&q, 1}, {&x, 1}, conversion_options(x.dtype(), quantization));
}

Tensor dequantize(Context& ctx, const ConstView& q, DType dtype, const Quantization& quantization) {
  return apply(ctx, dequantize_op(), {&q, 1}, conversion_options(dtype, quantization)).front();
}

}  // namespace shoal
