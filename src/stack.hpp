#pragma once

#include <algorithm>
#include <concepts>
#include <cstdlib>

#include "src/scalar.hpp"

namespace shoal {

/// Matrices at equal distances, as kernels see an operand. A vector has one column, and strides
/// count elements. Where one matrix is meant, it is the first.
template <class T>
struct Stack {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index batch_stride = 0;
  Index row_stride = 0;
  Index col_stride = 0;

  static constexpr Stack row_major(T* data, Index rows, Index cols) {
    return {data, rows, cols, rows * cols, cols, 1};
  }

  /// The same geometry over other memory, or another type.
  template <class U>
  [[nodiscard]] constexpr Stack<U> over(U* other) const {
    return {other, rows, cols, batch_stride, row_stride, col_stride};
  }

  template <std::same_as<const T> Const>
  constexpr operator Stack<Const>() const {
    return over<const T>(data);
  }

  constexpr auto& operator()(Index row, Index col) const {
    return data[row * row_stride + col * col_stride];
  }

  /// The matrices from `first` on.
  [[nodiscard]] constexpr Stack from(Index first) const {
    return over(data + first * batch_stride);
  }

  [[nodiscard]] constexpr Stack columns(Index first, Index count) const {
    return {data + first * col_stride, rows, count, batch_stride, row_stride, col_stride};
  }

  [[nodiscard]] constexpr Stack transposed() const {
    return {data, cols, rows, batch_stride, col_stride, row_stride};
  }

  /// The stride of an axis of extent 1 is free. This picks it so that a contiguous vector is packed
  /// both ways round, and any other vector is a set of contiguous lines of length 1.
  [[nodiscard]] constexpr Stack normalized() const {
    Stack result = *this;
    if (rows == 1) result.row_stride = col_stride == 1 && cols > 1 ? cols : 1;
    if (cols == 1) result.col_stride = result.row_stride == 1 ? rows : 1;
    return result;
  }

  [[nodiscard]] bool has_contiguous_lines() const { return row_stride == 1 || col_stride == 1; }

  /// Whether the whole stack is row-major or column-major matrices with no gaps.
  [[nodiscard]] bool is_packed() const {
    return batch_stride == rows * cols &&
           ((col_stride == 1 && row_stride == cols) || (row_stride == 1 && col_stride == rows));
  }

  /// Whether neighbours in a column are closer than neighbours in a row.
  [[nodiscard]] constexpr bool is_columnwise() const {
    return std::max(row_stride, -row_stride) < std::max(col_stride, -col_stride);
  }
};

}  // namespace shoal
