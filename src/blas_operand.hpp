#pragma once

// From strides to the arguments of a column-major BLAS, on any backend.

#include <limits>
#include <optional>
#include <string_view>

#include "src/fail.hpp"
#include "src/stack.hpp"

namespace shoal {

inline constexpr Index kMaxBlasInt = std::numeric_limits<int>::max();

/// Throws unless a size fits the vendor's int.
inline void check_blas_size(std::string_view op, Index size) {
  if (size > kMaxBlasInt) {
    fail(op, "a matrix extent of {} is more than BLAS's limit of {}", size, kMaxBlasInt);
  }
}

struct BlasOperand {
  /// 'N', 'T' or 'C'.
  char transform = 'N';
  int leading_dimension = 1;
};

/// How BLAS can read a matrix, or its conjugate, where it lies. Nothing if it needs a copy.
template <class T>
std::optional<BlasOperand> as_blas_operand(const Stack<T>& matrix, bool conjugate) {
  const auto fits = [](Index stride, Index extent) {
    return stride >= extent && stride <= kMaxBlasInt;
  };
  if (!conjugate && matrix.row_stride == 1 && fits(matrix.col_stride, matrix.rows)) {
    return BlasOperand{'N', static_cast<int>(matrix.col_stride)};
  }
  if (matrix.col_stride == 1 && fits(matrix.row_stride, matrix.cols)) {
    return BlasOperand{conjugate ? 'C' : 'T', static_cast<int>(matrix.row_stride)};
  }
  return std::nullopt;
}

}  // namespace shoal
