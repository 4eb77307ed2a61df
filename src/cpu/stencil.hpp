#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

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
  /// Memory to fetch meanwhile: a row for each term, of `bytes`, which are `step` bytes apart.
  struct Ahead {
    std::uintptr_t first = 0;
    Index bytes = 0;
    Index step = 0;
  } ahead = {};
};

/// The same sums for pixels whose filters are neighbours in `out`.
struct FilterStencil {
  struct Term {
    Index offset;
    /// Its place among the weights of a filter.
    Index weight;
  };

  const void* in;
  void* out;
  /// On the tracks of a Stencil.
  Nest pixels;
  std::span<const Term> terms;
  Index groups;
  /// In `in`.
  Index group_stride;
  /// Of a group. They fill at least one vector, and the last vector may overlap the one before.
  Index filters;
  /// For each group, and each set of vectors_at_once(): (weights_per_filter, vectors, lanes).
  const void* weights;
  Index weights_per_filter;
  /// Packed, or null.
  const void* bias;
  bool relu;
};

/// How many of the vectors of filters that are left go together. One alone is slow.
constexpr Index vectors_at_once(Index left, Index most) {
  return left == 4 ? 2 : std::min(left, most);
}

struct StencilKernel {
  void (*run)(const Stencil& stencil);
  /// For one line of a depthwise convolution with channels last. `width` then counts channels and
  /// `rows` pixels. There is one filter, whose weights are (terms, width) and whose bias is packed.
  void (*run_across_channels)(const Stencil& stencil);
  void (*run_across_filters)(const FilterStencil& stencil);
  /// ReLU in place.
  void (*rectify)(void* values, Index count);
  /// The elements in a vector.
  Index lanes;
  /// For vectors_at_once().
  Index most_vectors;
};

StencilKernel stencil_kernel(InstructionSet set, DType dtype);

}  // namespace shoal::cpu
