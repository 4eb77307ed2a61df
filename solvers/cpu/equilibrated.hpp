#pragma once

#include "shoal/status.hpp"
#include "src/arena.hpp"
#include "src/stack.hpp"

namespace shoal::cpu {

/// Whether x can be trusted as the inverse of a: the test of singularity to working precision.
/// Scaling the rows or columns of a does not change it.
template <class T>
bool passes_inverse_test(const Stack<const T>& a, const Stack<const T>& x);

template <class T>
bool is_finite(const Stack<const T>& matrix);

/// A copy of one system with its rows, columns and right-hand sides scaled by powers of two.
/// Scaling works on exponents, so nothing that matters leaves the range on the way.
template <class T>
class Equilibrated {
 public:
  Equilibrated(Index n, Index most_right_sides, Arena& arena);

  /// Both return the scaled copy of a finite matrix.
  Stack<const T> scale_matrix(const Stack<const T>& a);
  Stack<const T> scale_right_sides(const Stack<const T>& b);

  /// Room for the results of the scaled system, row-major.
  [[nodiscard]] Stack<T> inverse() const { return inverse_; }
  [[nodiscard]] Stack<T> solution() const { return right_sides_; }

  /// Turn those into the results of the original system, in place.
  void unscale_inverse();
  void unscale_solution();

 private:
  Stack<T> matrix_;
  Stack<T> inverse_;
  Stack<T> right_sides_;
  int* row_exponents_;
  int* column_exponents_;
  int* side_exponents_;
};

}  // namespace shoal::cpu
