#pragma once

#include <span>

#include "shoal/conv.hpp"
#include "src/conv/job.hpp"

namespace shoal {

/// Checks the shapes of x, w and the bias against the options. The job has no operands yet.
ConvJob measure_conv(std::span<const Argument> inputs, const ConvOptions& options);

/// Of a job with this many spatial axes, in the order that the options give.
Shape conv_output_shape(const ConvJob& job, int spatial_rank, bool channels_last);

}  // namespace shoal
