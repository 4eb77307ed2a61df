#pragma once

#include <algorithm>
#include <cstdlib>

#include "src/cuda/offset_map.hpp"
#include "src/stack.hpp"

namespace shoal::cuda {

/// An operand as kernels see it: a matrix for each position in the batch.
template <class T>
struct Matrices {
  /// The shape and strides of each. Its batch stride is not used.
  Stack<T> core;
  OffsetMap offsets;

  constexpr Stack<T> operator[](Index position) const {
    return core.over(core.data + offsets(position));
  }

  [[nodiscard]] Matrices from(Index first) const { return {core, offsets.from(first)}; }

  /// Whether neighbouring matrices are closer than the elements of one.
  [[nodiscard]] bool is_interleaved() const {
    const Index step = std::abs(offsets.inner_stride());
    return step > 0 && (core.rows == 1 || step < std::abs(core.row_stride)) &&
           (core.cols == 1 || step < std::abs(core.col_stride));
  }
};

}  // namespace shoal::cuda
