#include "src/conv/shapes.hpp"

#include <algorithm>
#include <limits>

#include "src/fail.hpp"

namespace shoal {
namespace {

constexpr std::string_view kOp = "conv";
/// Keeps every product of an option and an extent inside 64 bits.
constexpr Index kLargestOption = std::numeric_limits<std::int32_t>::max();

/// `count` values, none under `least`, which is also the default.
Shape complete_list(std::string_view name, const Shape& given, int count, Index least) {
  if (given.rank() > 1 && given.rank() != count) {
    fail(kOp, "{} is {}, but must have {} value{}", name, to_string(given), count,
         count == 1 ? "" : "s, or one for all");
  }
  Shape list;
  for (int i = 0; i < count; ++i) {
    list.push_back(given.empty() ? least : given[std::min(i, given.rank() - 1)]);
    if (list[i] < least || list[i] > kLargestOption) {
      fail(kOp, "{} is {}, but its values must be from {} to {}", name, to_string(given), least,
           kLargestOption);
    }
  }
  return list;
}

void measure_channels(ConvJob& job, std::span<const Argument> inputs, const ConvOptions& options) {
  const Argument& x = inputs[0];
  const Argument& w = inputs[1];
  const Index channels = options.channels_last ? x.shape.back() : x.shape[1];
  const Index groups = options.groups;
  if (groups < 1 || channels % groups != 0 || w.shape[0] % groups != 0) {
    fail(kOp,
         "groups is {}, but must be positive and divide both the {} channels of {} and the {} "
         "filters of {}",
         groups, channels, x.name, w.shape[0], w.name);
  }
  job.groups = groups;
  job.inputs = channels / groups;
  job.outputs = w.shape[0] / groups;
  if (w.shape[1] != job.inputs) {
    fail(
        kOp,
        "{0} has shape {1}, but {2} is {3}: {4} channels in {5} group{6} need {7} on axis 1 of {0}",
        w.name, to_string(w.shape), x.name, to_string(x.shape), channels, groups,
        groups == 1 ? "" : "s", job.inputs);
  }
  if (inputs.size() > 2 && inputs[2].shape != Shape(w.shape[0])) {
    fail(kOp, "{} has shape {}, but must have shape ({},), one value for each filter",
         inputs[2].name, to_string(inputs[2].shape), w.shape[0]);
  }
}

/// Completes an axis that has all but `out`. `after` is the padding at its end.
void measure_axis(ConvAxis& axis, int number, Index after, AutoPad auto_pad) {
  if (axis.taps < 1 || axis.taps > kLargestOption) {
    fail(kOp, "the kernel has {} values on spatial axis {}, but needs 1 to {}", axis.taps, number,
         kLargestOption);
  }
  if (auto_pad != AutoPad::none) {
    const Index total = std::max<Index>(axis.reach(ceil_div(axis.in, axis.stride)) - axis.in, 0);
    axis.pad = auto_pad == AutoPad::same_upper ? total / 2 : total - total / 2;
    after = total - axis.pad;
  }
  const Index padded = axis.pad + axis.in + after;
  if (axis.reach(1) > padded) {
    fail(kOp,
         "on spatial axis {}, a kernel of {} with dilation {} spans {} values, but the padded "
         "input has only {}",
         number, axis.taps, axis.dilation, axis.reach(1), padded);
  }
  axis.out = (padded - axis.reach(1)) / axis.stride + 1;
  if (axis.out == 1) axis.stride = 1;
  if (axis.taps == 1) axis.dilation = 1;
}

}  // namespace

ConvJob measure_conv(std::span<const Argument> inputs, const ConvOptions& options) {
  const Argument& x = inputs[0];
  const Argument& w = inputs[1];
  const int rank = x.shape.rank() - 2;
  if (rank < 1 || rank > ConvJob::kSpatial || w.shape.rank() != x.shape.rank()) {
    fail(kOp,
         "{} has shape {} and {} has shape {}, but both need the same 1 to 3 spatial axes and two "
         "more",
         x.name, to_string(x.shape), w.name, to_string(w.shape));
  }
  if (options.auto_pad != AutoPad::none && !options.pad.empty()) {
    fail(kOp, "pad is {}, but auto_pad is given too", to_string(options.pad));
  }
  ConvJob job;
  job.dtype = x.dtype;
  job.batch = x.shape[0];
  job.relu = options.relu;
  job.has_bias = inputs.size() > 2;
  measure_channels(job, inputs, options);
  const Shape stride = complete_list("stride", options.stride, rank, 1);
  const Shape dilation = complete_list("dilation", options.dilation, rank, 1);
  const Shape pad = complete_list("pad", options.pad, 2 * rank, 0);
  for (int i = 0; i < rank; ++i) {
    ConvAxis& axis = job.axes.at(ConvJob::kSpatial - rank + i);
    axis = {x.shape[i + (options.channels_last ? 1 : 2)],
            0,
            w.shape[i + 2],
            stride[i],
            dilation[i],
            pad[i]};
    measure_axis(axis, i, pad[rank + i], options.auto_pad);
  }
  return job;
}

Shape conv_output_shape(const ConvJob& job, int spatial_rank, bool channels_last) {
  const Shape channels{job.groups * job.outputs};
  Shape spatial;
  for (const ConvAxis& axis : std::span(job.axes).last(spatial_rank)) spatial.push_back(axis.out);
  return Shape(job.batch).append(channels_last ? spatial.append(channels)
                                               : channels.append(spatial));
}

Nest weights_to_packed(const ConvJob& job, bool channels_last) {
  const ConvJob::Indices extents{job.groups * job.outputs, job.inputs, job.axes[0].taps,
                                 job.axes[1].taps, job.axes[2].taps};
  Nest nest;
  for (const int axis : channels_last ? std::array{1, 4, 3, 2, 0} : std::array{4, 3, 2, 1, 0}) {
    nest.add({extents[axis], {nest.count(), job.w_strides[axis]}});
  }
  return nest.ordered_by(0);
}

}  // namespace shoal
