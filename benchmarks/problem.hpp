#pragma once

// What the contestants share. It includes nothing of shoal, so that a change there never rebuilds
// Eigen's slow templates.

#include <cstdint>

namespace race {

enum class Operation : std::uint8_t { inverse, solve, matmul, matvec, lu, lu_solve, cholesky, det };

/// x = inverse(a), x = solve(a, b) or x = a b, where a is n by n, and b and x are n by `columns`.
/// Or x is the factors or the determinant of a, or a is the factors that lu_solve uses.
struct Problem {
  Operation operation = Operation::inverse;
  int n = 0;
  int columns = 0;

  [[nodiscard]] std::int64_t a_size() const { return std::int64_t{n} * n; }
  [[nodiscard]] std::int64_t x_size() const {
    return operation == Operation::det ? 1 : std::int64_t{n} * columns;
  }
  [[nodiscard]] std::int64_t b_size() const {
    return operation == Operation::inverse || (has_factors() && operation != Operation::lu_solve)
               ? 0
               : x_size();
  }
  [[nodiscard]] bool has_factors() const { return operation >= Operation::lu; }
};

/// `count` problems. The peers take the matrices as they like them best: packed and column-major.
template <class T>
struct Batch : Problem {
  std::int64_t count = 0;
  const T* a = nullptr;
  const T* b = nullptr;
  T* x = nullptr;
  /// n for each problem, if it has factors.
  int* pivots = nullptr;

  /// Problems [first, last).
  [[nodiscard]] Batch slice(std::int64_t first, std::int64_t last) const {
    return {*this,
            last - first,
            a + first * a_size(),
            b + first * b_size(),
            x + first * x_size(),
            has_factors() ? pivots + first * n : nullptr};
  }
};

}  // namespace race
