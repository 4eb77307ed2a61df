// The descriptions of the binary ops.

#include <algorithm>
#include <array>
#include <utility>

#include "shoal/elementwise.hpp"
#include "src/elementwise/lowering.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

using enum DType;
constexpr std::array kNumbers{int8, uint8, int32, int64, float32, float64, complex64, complex128};
constexpr std::span<const DType> kAny = kAllDTypes;
constexpr auto kOrdered = kAny.first(7);
constexpr auto kIntegral = kAny.first(5);
constexpr auto kRealNumbers = kOrdered.subspan(1);
constexpr std::array kTruthDTypes{boolean, int32};

enum class Family : std::uint8_t { arithmetic, comparison, swapped_comparison, logical, bitwise };

struct Entry {
  std::string_view summary;
  Function function;
  std::span<const DType> dtypes;
  Family family = Family::arithmetic;
};

// In the order of BinaryOp.
constexpr std::array kEntries{
    Entry{"a + b", Function::add, kAny},
    Entry{"a - b", Function::subtract, kNumbers},
    Entry{"a * b", Function::multiply, kAny},
    Entry{"a / b", Function::divide, kFloatingDTypes},
    Entry{"a to the power b", Function::pow, kNumbers},
    Entry{"The lesser of a and b", Function::minimum, kOrdered},
    Entry{"The greater of a and b", Function::maximum, kOrdered},
    Entry{"a / b, rounded down", Function::floor_divide, kRealNumbers},
    Entry{"What floor_divide leaves, with the sign of b", Function::remainder, kRealNumbers},
    Entry{"The remainder of a / b with the sign of a", Function::fmod, kRealNumbers},
    Entry{"(a - b) squared", Function::squared_difference, kNumbers},
    Entry{"The angle of the point (b, a)", Function::atan2, kRealDTypes},
    Entry{"a + b, with a vector b along one axis of a", Function::add, kNumbers},
    Entry{"a == b", Function::equal, kAny, Family::comparison},
    Entry{"a != b", Function::not_equal, kAny, Family::comparison},
    Entry{"a > b", Function::less, kOrdered, Family::swapped_comparison},
    Entry{"a >= b", Function::less_equal, kOrdered, Family::swapped_comparison},
    Entry{"a < b", Function::less, kOrdered, Family::comparison},
    Entry{"a <= b", Function::less_equal, kOrdered, Family::comparison},
    Entry{"Whether a and b are both nonzero", Function::bitwise_and, kAny, Family::logical},
    Entry{"Whether a or b is nonzero", Function::bitwise_or, kAny, Family::logical},
    Entry{"Whether just one of a and b is nonzero", Function::bitwise_xor, kAny, Family::logical},
    Entry{"a & b", Function::bitwise_and, kIntegral, Family::bitwise},
    Entry{"a | b", Function::bitwise_or, kIntegral, Family::bitwise},
    Entry{"a ^ b", Function::bitwise_xor, kIntegral, Family::bitwise}};

#define SHOAL_NAME(name) std::string_view(#name),
constexpr std::array<std::string_view, kEntries.size()> kNames{
    SHOAL_FOR_EACH_BINARY_OP(SHOAL_NAME)};
#undef SHOAL_NAME

// Positions in kOptions. Only bias_add takes the last.
constexpr int kRelu = 1;
constexpr int kScaleA = 2;
constexpr int kScaleB = 4;
constexpr int kScaleOut = 6;
constexpr int kAxis = 8;
constexpr std::array kOptions{
    out_dtype_spec(
        "int8 or uint8 if the output is quantised; float32 or float64 if only both inputs are"),
    OptionSpec{"relu", "Replaces negative results by 0", false},
    OptionSpec{"a_scale", "Says that a is quantised, with this scale", std::monostate()},
    OptionSpec{"a_zero_point", "The value of a that stands for 0", std::int64_t{0}},
    OptionSpec{"b_scale", "Says that b is quantised, with this scale", std::monostate()},
    OptionSpec{"b_zero_point", "The value of b that stands for 0", std::int64_t{0}},
    OptionSpec{"out_scale", "Quantises the output, with this scale", std::monostate()},
    OptionSpec{"out_zero_point", "The value of the output that stands for 0", std::int64_t{0}},
    OptionSpec{"axis", "The axis of a along which a vector b is added", std::int64_t{-1}}};
constexpr std::array kTruthOptions{out_dtype_spec("bool or int32")};

constexpr std::array<std::string_view, 2> kNoCoreAxes{};

const Entry& entry_of(const Op& op) {
  return kEntries.at(std::ranges::find(kNames, op.name) - kNames.begin());
}

bool is_quantized(const Options& options) {
  return is_given(options, kScaleA) || is_given(options, kScaleB) || is_given(options, kScaleOut);
}

/// That of an input which is not quantised, or else a float.
DType computed_dtype(const Options& options, DType a, DType b, DType out) {
  if (!is_given(options, kScaleA)) return a;
  if (!is_given(options, kScaleB)) return b;
  return out == float64 ? float64 : float32;
}

DType arithmetic_out_dtype(const Op& op, const Options& options, DType a, DType b) {
  const bool quantized_a = is_given(options, kScaleA);
  const bool quantized_b = is_given(options, kScaleB);
  if (is_given(options, kScaleOut)) {
    return choose_out_dtype(op, options, kQuantizedDTypes,
                            quantized_a ? a : (quantized_b ? b : int8));
  }
  if (quantized_a && quantized_b) return choose_out_dtype(op, options, kRealDTypes, float32);
  const DType plain = quantized_a ? b : a;
  return choose_out_dtype(op, options, {&plain, 1}, plain);
}

/// The batch ends at the bias's axis, so that the vector lines up with it.
Geometry bias_geometry(const Op& op, std::span<const Argument> inputs, std::int64_t axis) {
  const Shape& shape = inputs[0].shape;
  const std::int64_t place = axis < 0 ? axis + shape.rank() : axis;
  if (place < 0 || place >= shape.rank()) {
    fail(op.name, "axis is {}, but {} has shape {}", axis, inputs[0].name, to_string(shape));
  }
  const int batch_rank = static_cast<int>(place) + 1;
  const Shape& bias = inputs[1].shape;
  if (bias.rank() > 1 || (bias.count() != 1 && bias.count() != shape[batch_rank - 1])) {
    fail(op.name, "{} has shape {}, but {} is {}, so along axis {} it must have shape ({},)",
         inputs[1].name, to_string(bias), inputs[0].name, to_string(shape), axis,
         shape[batch_rank - 1]);
  }
  Geometry geometry;
  geometry.batch = shape.axes(0, batch_rank);
  geometry.input_core_ranks = {shape.rank() - batch_rank, 0};
  geometry.output_cores = {shape.axes(batch_rank, shape.rank())};
  return geometry;
}

Geometry arithmetic_geometry(const Op& op, std::span<const Argument> inputs,
                             const Options& options) {
  const DType a = inputs[0].dtype;
  const DType b = inputs[1].dtype;
  const DType out = arithmetic_out_dtype(op, options, a, b);
  const DType computed = computed_dtype(options, a, b, out);
  if (is_quantized(options) && std::ranges::count(kRealDTypes, computed) == 0) {
    fail(op.name,
         "{} is {} and has no scale, but beside a quantised operand it must then be float32 or "
         "float64",
         inputs[is_given(options, kScaleA) ? 1 : 0].name, name_of(computed));
  }
  if (flag_option(options, kRelu) && is_complex(computed)) {
    fail(op.name, "relu needs real values, but the operands are {}", name_of(computed));
  }
  check_quantization(op, options, kScaleA, a, computed);
  check_quantization(op, options, kScaleB, b, computed);
  check_quantization(op, options, kScaleOut, out, computed);
  const std::int64_t axis = op.options.size() > kAxis ? integer_option(options, kAxis) : -1;
  Geometry geometry =
      axis == -1 ? match_signature(op, inputs, kNoCoreAxes) : bias_geometry(op, inputs, axis);
  geometry.output_dtypes.push_back(out);
  return geometry;
}

Geometry truth_geometry(const Op& op, std::span<const Argument> inputs, const Options& options) {
  Geometry geometry = match_signature(op, inputs, kNoCoreAxes);
  geometry.output_dtypes.push_back(choose_out_dtype(op, options, kTruthDTypes, boolean));
  return geometry;
}

void swap_sources(ElementwiseJob& job) {
  const auto swap_tracks = [](Nest::Offsets& of) {
    std::swap(of[ElementwiseJob::kA], of[ElementwiseJob::kB]);
  };
  std::swap(job.a, job.b);
  swap_tracks(job.nest.origin);
  for (Nest::Axis& axis : job.nest.axes) swap_tracks(axis.strides);
}

ElementwiseJob lower(const Call& call) {
  const Entry& entry = entry_of(call.op);
  ElementwiseJob job = job_for(call);
  job.function = entry.function;
  job.computed = entry.family == Family::logical ? boolean : job.a.dtype;
  if (entry.family == Family::swapped_comparison) swap_sources(job);
  if (entry.family != Family::arithmetic) return job;
  job.computed = computed_dtype(call.options, job.a.dtype, job.b.dtype, job.out_dtype);
  if (job.computed == boolean && job.function == Function::add) job.function = Function::bitwise_or;
  job.relu = flag_option(call.options, kRelu);
  job.a.quantizer = quantizer_at(call.options, kScaleA);
  job.b.quantizer = quantizer_at(call.options, kScaleB);
  job.out_quantizer = quantizer_at(call.options, kScaleOut);
  return job;
}

constexpr std::array kPlainInputs{OperandSpec{.name = "a", .axes = "", .may_be_host_scalar = true},
                                  OperandSpec{.name = "b", .axes = "", .may_be_host_scalar = true}};
constexpr auto kArithmeticInputs = [] {
  auto inputs = kPlainInputs;
  inputs[0].quantized_with = std::optional(kScaleA);
  inputs[1].quantized_with = std::optional(kScaleB);
  return inputs;
}();
constexpr std::array kOutputs{OperandSpec{"out", "", 0}};

Op describe_binary(std::size_t number) {
  const Entry& entry = kEntries.at(number);
  Op op{.name = kNames.at(number),
        .summary = entry.summary,
        .inputs = kPlainInputs,
        .outputs = kOutputs,
        .dtypes = entry.dtypes,
        .options = {},
        .cpu = kElementwiseKernel<lower>,
        .cuda = kElementwiseKernel<lower>};
  if (entry.family == Family::arithmetic) {
    op.inputs = kArithmeticInputs;
    op.options = std::span(kOptions).first(
        kAxis + (static_cast<BinaryOp>(number) == BinaryOp::bias_add ? 1 : 0));
    op.geometry = arithmetic_geometry;
  } else if (entry.family != Family::bitwise) {
    op.options = kTruthOptions;
    op.geometry = truth_geometry;
  }
  return op;
}

}  // namespace

std::span<const Op> binary_ops() {
  static const auto ops = [] {
    std::array<Op, kEntries.size()> all;
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = describe_binary(i);
    return all;
  }();
  return ops;
}

const Op& binary_op(BinaryOp op) { return binary_ops()[static_cast<std::size_t>(op)]; }

Options to_options(BinaryOp op, const BinaryOptions& options) {
  const std::string_view name = binary_op(op).name;
  const Family family = kEntries.at(static_cast<std::size_t>(op)).family;
  if (op != BinaryOp::bias_add && options.axis != -1) fail(name, "only bias_add takes an axis");
  Options result;
  if (family != Family::bitwise) result.values.push_back(out_dtype_value(options.out_dtype));
  if (family != Family::arithmetic) {
    if (options.relu || options.a || options.b || options.out)
      fail(name, "only the arithmetic ops take ReLU or quantisation");
    return result;
  }
  result.values.push_back(options.relu);
  for (const auto& quantization : {options.a, options.b, options.out})
    push_quantization(result, quantization);
  if (op == BinaryOp::bias_add) result.values.push_back(std::int64_t{options.axis});
  return result;
}

}  // namespace shoal
