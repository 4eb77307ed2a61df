#pragma once

#include "shoal/context.hpp"
#include "shoal/dtype.hpp"
#include "src/nest.hpp"

namespace shoal::cpu {

/// For each filter: out[p] = bias + the sum over t of weights[t] in[p + offsets[t]].
struct Stencil {
  /// The tracks of the axes.
  static constexpr int kOut = 0;
  static constexpr int kIn = 1;

  const void* in;
  void* out;
  /// Rows are contiguous, and no shorter than a vector.
  Index width;
  Nest::Axis rows;
  Nest::Axis planes;
  const Index* offsets;
  Index terms;
  Index filters;
  Index filter_stride;
  /// `terms` for each filter.
  const void* weights;
  /// Null if there is none.
  const void* bias;
  Index bias_stride;
  bool relu;
};

struct StencilKernel {
  void (*run)(const Stencil& stencil);
  /// For one line of a depthwise convolution with channels last. `width` then counts channels and
  /// `rows` pixels. There is one filter, whose weights are (terms, width) and whose bias is packed.
  void (*run_across_channels)(const Stencil& stencil);
  /// The elements in a vector.
  Index lanes;
};

StencilKernel stencil_kernel(InstructionSet set, DType dtype);

}  // namespace shoal::cpu
