// The descriptions of the reductions, and their typed calls.

#include "shoal/reduce.hpp"

#include <algorithm>
#include <array>
#include <bitset>

#include "shoal/split.hpp"
#include "src/call.hpp"
#include "src/fail.hpp"
#include "src/reduction/job.hpp"

namespace shoal {
namespace {

using AxisSet = std::bitset<kMaxRank>;

// In the order of Statistic.
constexpr std::array<std::string_view, 5> kNames{"sum", "mean", "min", "max", "norm"};

constexpr int kAxes = 0;
constexpr int kKeepDims = 1;
constexpr std::array kOptions{
    OptionSpec{"axis", "The axes to reduce, by default all; negative ones count from the end",
               Shape()},
    OptionSpec{"keepdims", "Leaves each reduced axis in the result, with extent 1", false}};

Statistic statistic_of(const Op& op) {
  return static_cast<Statistic>(std::ranges::find(kNames, op.name) - kNames.begin());
}

AxisSet reduced_axes(const Op& op, const Argument& input, const Options& options) {
  const Shape& axes = list_option(options, kAxes);
  const int rank = input.shape.rank();
  if (axes.empty()) return (1U << rank) - 1;
  AxisSet set;
  for (const std::int64_t axis : axes) {
    if (axis < -rank || axis >= rank) {
      fail(op.name, "{} has shape {}, so it has no axis {}", input.name, to_string(input.shape),
           axis);
    }
    const auto place = static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
    if (set[place]) fail(op.name, "the axes {} name axis {} twice", to_string(axes), place);
    set[place] = true;
  }
  return set;
}

Shape result_shape(const Shape& input, AxisSet reduced, const Options& options) {
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!reduced[axis] || flag_option(options, kKeepDims))
      shape.push_back(reduced[axis] ? 1 : input[axis]);
  }
  return shape;
}

DType result_dtype(Statistic statistic, DType input) {
  if (statistic == Statistic::norm) return real_of(input);
  if (is_floating(input) || statistic == Statistic::min || statistic == Statistic::max)
    return input;
  return statistic == Statistic::sum ? DType::int64 : DType::float64;
}

Geometry reduction_geometry(const Op& op, std::span<const Argument> inputs,
                            const Options& options) {
  const Argument& x = inputs[0];
  const Statistic statistic = statistic_of(op);
  const AxisSet reduced = reduced_axes(op, x, options);
  for (int axis = 0; axis < x.shape.rank(); ++axis) {
    if (reduced[axis] && x.shape[axis] == 0 &&
        (statistic == Statistic::min || statistic == Statistic::max)) {
      fail(op.name, "{} has shape {}, so axis {} has no values to choose from", x.name,
           to_string(x.shape), axis);
    }
  }
  Geometry geometry;
  geometry.input_core_ranks = {x.shape.rank()};
  geometry.output_cores = {result_shape(x.shape, reduced, options)};
  geometry.output_dtypes = {result_dtype(statistic, x.dtype)};
  return geometry;
}

std::vector<SplitAxis> reduction_axes(const Op& op, std::span<const Argument> inputs,
                                      const Options& options) {
  const Shape& shape = inputs[0].shape;
  const AxisSet reduced = reduced_axes(op, inputs[0], options);
  std::vector<SplitAxis> axes;
  for (int axis = 0, place = 0; axis < shape.rank(); ++axis) {
    axes.push_back({shape[axis],
                    {axis},
                    {reduced[axis] ? std::nullopt : std::optional(place)},
                    std::nullopt,
                    reduced[axis]});
    if (!reduced[axis] || flag_option(options, kKeepDims)) ++place;
  }
  return axes;
}

/// Whether real and imaginary parts have results, and so states, of their own.
bool keeps_parts(Statistic statistic, DType input) {
  return is_complex(input) && statistic != Statistic::norm;
}

Index reals_in(DType dtype) { return is_complex(dtype) ? 2 : 1; }

PartialForm partial_form(const Op& op, DType input) {
  const Statistic statistic = statistic_of(op);
  PartialForm form;
  if (statistic == Statistic::min) return {Combine::min, input};
  if (statistic == Statistic::max) return {Combine::max, input};
  with_accumulator(statistic, real_of(input), [&]<class A>(A) {
    form.dtype = kDTypeOf<typename A::Part>;
    const int parts = A::kParts * (keeps_parts(statistic, input) ? 2 : 1);
    if (parts > 1) form.trailing = {parts};
  });
  return form;
}

/// Adds the axis of complex parts, which for states is the outer half of their trailing axis.
void complete(ReductionJob& job, DType input, const ConstView& in, const ConstView& out) {
  const ConstView& states = job.reads_states ? in : out;
  const bool has_states = (job.reads_states || job.writes_states) && states.rank() > 0;
  job.part_stride = has_states ? states.strides().back() : 0;
  const Index half = has_states ? states.shape().back() / 2 * job.part_stride : 0;
  if (keeps_parts(job.statistic, input)) {
    job.kept.add({2, {job.writes_states ? half : 1, job.reads_states ? half : 1}});
  } else if (is_complex(in.dtype())) {
    job.reduced.add({2, {0, 1}});
  }
  job.dtype = real_of(input);
  job.in = in.data();
  job.out = const_cast<void*>(out.data());
  job.kept = job.kept.ordered_by(ReductionJob::kIn);
  job.reduced = job.reduced.ordered_by(ReductionJob::kIn);
}

ReductionJob job_for(const Op& op, const ConstView& x, const View& y, const Options& options,
                     bool writes_states) {
  const AxisSet reduced = reduced_axes(op, {"x", x.dtype(), x.shape()}, options);
  ReductionJob job;
  job.statistic = statistic_of(op);
  job.writes_states = writes_states;
  for (int axis = 0, place = 0; axis < x.rank(); ++axis) {
    const Index stride = x.strides()[axis] * reals_in(x.dtype());
    if (reduced[axis]) {
      job.reduced.add({x.shape()[axis], {0, stride}});
    } else {
      job.kept.add({x.shape()[axis], {y.strides()[place] * reals_in(y.dtype()), stride}});
    }
    if (!reduced[axis] || flag_option(options, kKeepDims)) ++place;
  }
  if (job.statistic == Statistic::mean) job.divisor = static_cast<double>(job.reduced.count());
  complete(job, x.dtype(), x, y);
  return job;
}

std::size_t workspace_for(const Context& ctx, const ReductionJob& job) {
  return ctx.device().kind == DeviceKind::cpu || job.kept.count() == 0
             ? 0
             : cuda::workspace_size(ctx, job);
}

void run_job(const Context& ctx, const ReductionJob& job, std::byte* workspace) {
  if (job.kept.count() == 0) return;
  if (ctx.device().kind == DeviceKind::cpu) {
    cpu::run(ctx, job);
  } else {
    cuda::run(ctx, job, workspace);
  }
}

void compute_partial(Context& ctx, const Op& op, const ConstView& x, const View& partial,
                     const Options& options) {
  const PartialForm form = partial_form(op, x.dtype());
  const Shape shape =
      result_shape(x.shape(), reduced_axes(op, {"x", x.dtype(), x.shape()}, options), options);
  check_form(op, {"the partial result", partial.dtype(), partial.shape()}, form.dtype,
             shape.append(form.trailing));
  check_destination(ctx, op.name, partial, &x);
  const ReductionJob job = job_for(op, x, partial, options, true);
  run_job(ctx, job, ctx.acquire_workspace(op.name, workspace_for(ctx, job)));
}

void finish_total(Context& ctx, const Op& op, DType input, std::int64_t terms,
                  const ConstView& total, const View& y) {
  const PartialForm form = partial_form(op, input);
  ReductionJob job;
  job.statistic = statistic_of(op);
  check_form(op, {"y", y.dtype(), y.shape()}, result_dtype(job.statistic, input), y.shape());
  check_form(op, {"the total", total.dtype(), total.shape()}, form.dtype,
             y.shape().append(form.trailing));
  check_destination(ctx, op.name, y, &total);
  job.reads_states = true;
  if (job.statistic == Statistic::mean) job.divisor = static_cast<double>(terms);
  for (int axis = 0; axis < y.rank(); ++axis) {
    job.kept.add(
        {y.shape()[axis], {y.strides()[axis] * reals_in(y.dtype()), total.strides()[axis]}});
  }
  complete(job, input, total, y);
  run_job(ctx, job, nullptr);
}

ReductionJob job_for(const Call& call) {
  return job_for(call.op, call.inputs[0], call.outputs[0], call.options, false);
}

Op describe_reduction(Statistic statistic, std::string_view summary,
                      std::span<const DType> dtypes) {
  static constexpr std::array kInputs{OperandSpec{"x", ""}};
  static constexpr std::array kOutputs{OperandSpec{"y", ""}};
  static constexpr Reducer kReducer{partial_form, compute_partial, finish_total};
  constexpr Kernel kKernel{[](const Call& call) { return workspace_for(call.ctx, job_for(call)); },
                           [](const Call& call, std::byte* workspace) {
                             run_job(call.ctx, job_for(call), workspace);
                             return Failures();
                           }};
  return {.name = kNames.at(static_cast<std::size_t>(statistic)),
          .summary = summary,
          .inputs = kInputs,
          .outputs = kOutputs,
          .dtypes = dtypes,
          .options = kOptions,
          .geometry = reduction_geometry,
          .split_axes = reduction_axes,
          .reducer = &kReducer,
          .cpu = kKernel,
          .cuda = kKernel};
}

const Op& reduction_op(Statistic statistic) {
  constexpr auto kOrdered = std::span(kAllDTypes).first<7>();
  static const std::array ops{
      describe_reduction(Statistic::sum, "Sum over axes", kAllDTypes),
      describe_reduction(Statistic::mean, "Average over axes", kAllDTypes),
      describe_reduction(Statistic::min, "The least value over axes", kOrdered),
      describe_reduction(Statistic::max, "The greatest value over axes", kOrdered),
      describe_reduction(Statistic::norm, "The Euclidean norm over axes", kFloatingDTypes)};
  return ops.at(static_cast<std::size_t>(statistic));
}

}  // namespace

Options to_options(const ReduceOptions& options) { return {{options.axes, options.keepdims}}; }

#define SHOAL_DEFINE(name)                                                                   \
  const Op& name##_op() { return reduction_op(Statistic::name); }                            \
  void name(Context& ctx, const ConstView& x, const View& y, const ReduceOptions& options) { \
    apply(ctx, name##_op(), {&x, 1}, {&y, 1}, to_options(options));                          \
  }                                                                                          \
  Tensor name(Context& ctx, const ConstView& x, const ReduceOptions& options) {              \
    return apply(ctx, name##_op(), {&x, 1}, to_options(options)).front();                    \
  }
SHOAL_DEFINE(sum)
SHOAL_DEFINE(mean)
SHOAL_DEFINE(min)
SHOAL_DEFINE(max)
SHOAL_DEFINE(norm)
#undef SHOAL_DEFINE

}  // namespace shoal
