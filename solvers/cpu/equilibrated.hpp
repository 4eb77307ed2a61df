#pragma once

#include "src/arena.hpp"
#include "src/stack.hpp"

namespace shoal::cpu {

/// A copy of one system with its rows, columns and right-hand sides scaled by powers of two.
/// Scaling works on exponents, so nothing that matters leaves the range on the way.
template <class T>
class Equilibrated {
 public:
  Equilibrated(Index n, Index most_right_sides, Arena& arena);

  /// Returns the scaled copy of a finite matrix. Rows go first or columns do, whichever gives the
  /// larger determinant.
  Stack<const T> scale_matrix(const Stack<const T>& a);

  /// Scales it again by the mean exponents of its entries, which undoes a scaling of both sides
  /// even in a sparse matrix. Returns false, and does nothing, if its entries are alike already.
  bool rescale_by_means(const Stack<const T>& a);

  /// Returns the scaled copy of finite right-hand sides.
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
  /// Room for 2n more of each.
  int* other_exponents_;
  double* means_;
};

}  // namespace shoal::cpu
