#pragma once

// From the operands of a convolution to its job.

#include <array>
#include <span>

#include "shoal/conv.hpp"
#include "src/conv/job.hpp"

namespace shoal {

/// Calls `use` with the op's inputs.
template <class Use>
auto with_inputs(const ConstView& x, const ConstView& w, const ConvOptions& options,
                 const Use& use) {
  const std::array inputs{x, w, options.bias.value_or(w)};
  return use(std::span(inputs).first(options.bias ? 3 : 2));
}

/// For operands that have been checked.
ConvJob conv_job(const ConstChannelView& x, const ConstView& w, const ConstChannelView& y,
                 const ConvOptions& options);

/// The same, after checking dtypes, shapes and options. No data is read.
ConvJob checked_conv_job(const ConstChannelView& x, const ConstView& w, const ConstChannelView& y,
                         const ConvOptions& options);

/// On the context's device.
std::size_t conv_workspace_size(const Context& ctx, const ConvJob& job);

/// What apply() does, for the calls that an op cannot describe: with blocks, or with kept kernels.
void convolve(Context& ctx, const ConstChannelView& x, const ConstView& w, const ChannelView& y,
              const ConvOptions& options, KeptKernels* kept);

}  // namespace shoal
