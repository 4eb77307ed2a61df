#pragma once

#include <algorithm>
#include <cmath>

#include "solvers/matching.hpp"
#include "solvers/scaling.hpp"
#include "src/arena.hpp"

namespace shoal {

/// A copy of one system with its rows, columns and right-hand sides scaled by powers of two. All of
/// its state is in the arena's memory.
template <class T, class Team = Solo>
class Equilibrated {
 public:
  SHOAL_HOST_DEVICE Equilibrated(Index n, Index most_right_sides, Arena& arena)
      : n_(static_cast<int>(n)),
        sides_(static_cast<int>(most_right_sides)),
        matrix_(arena.take<T>(n * n)),
        inverse_(arena.take<T>(n * n)),
        right_sides_(arena.take<T>(n * most_right_sides)),
        rows_(arena.take<int>(6 * n + most_right_sides)),
        means_(arena.take<double>(2 * n)) {}

  /// Returns the scaled copy of a finite matrix.
  SHOAL_HOST_DEVICE Stack<const T> scale_matrix(const Stack<const T>& a) {
    find_scaling(Team(), a, rows_, cols(), cols() + n_);
    if (is_wild_scaling<T>(rows_, cols(), n_)) scale_with_care(a);
    scale_entries(Team(), a, matrix(), rows_, cols());
    return matrix();
  }

  /// Returns the scaled copy of finite right-hand sides.
  SHOAL_HOST_DEVICE Stack<const T> scale_right_sides(const Stack<const T>& b) {
    sides_ = static_cast<int>(b.cols);
    find_column_exponents(Team(), b, rows_, side_exponents());
    scale_entries(Team(), b, solution(), rows_, side_exponents());
    return solution();
  }

  [[nodiscard]] constexpr Stack<T> matrix() const { return Stack<T>::row_major(matrix_, n_, n_); }

  /// Room for the results of the scaled system. The inverse is row-major, and the solution, which
  /// replaces the right-hand sides, is column-major.
  [[nodiscard]] constexpr Stack<T> inverse() const { return matrix().over(inverse_); }
  [[nodiscard]] constexpr Stack<T> solution() const {
    return Stack<T>::row_major(right_sides_, sides_, n_).transposed();
  }

  /// Turn those into the results of the original system, in place.
  SHOAL_HOST_DEVICE void unscale_inverse() {
    scale_entries<T>(Team(), inverse(), inverse(), cols(), rows_);
  }
  SHOAL_HOST_DEVICE void unscale_solution() {
    scale_entries<T>(Team(), solution(), solution(), cols(), side_exponents(), -1);
  }

 private:
  [[nodiscard]] constexpr int* cols() const { return rows_ + n_; }
  [[nodiscard]] constexpr int* side_exponents() const { return rows_ + 6 * n_; }

  /// The mean exponents of the entries undo a scaling of both sides even in a sparse matrix. They
  /// can mislead where entries differ by nature, which the matching then puts right.
  SHOAL_HOST_DEVICE void scale_with_care(const Stack<const T>& a) {
    const Team team;
    share(team, 2 * n_, [&](int i) { means_[i] = rows_[i]; });
    team.sync();
    constexpr int kMaxSweeps = 256;
    for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
      centre_columns(a, means_, means_ + n_);
      if (centre_columns(a.transposed(), means_ + n_, means_) < 1.0 / 64) break;
    }
    share(team, n_, [&](int i) { rows_[i] = static_cast<int>(std::round(means_[i])); });
    team.sync();
    scale_columns_then_rows(team, a, rows_, cols());
    if (team.rank() == 0) scale_to_matching(a, rows_, cols(), cols() + n_);
    team.sync();
  }

  /// Sets each cols[j] so that the exponents of column j's nonzero entries, scaled, have mean 0.
  /// Returns the largest change.
  static SHOAL_HOST_DEVICE double centre_columns(const Stack<const T>& a, const double* rows,
                                                 double* cols) {
    double change = 0;
    share(Team(), static_cast<int>(a.cols), [&](int j) {
      double sum = 0;
      int count = 0;
      for (int i = 0; i < a.rows; ++i) {
        if (a(i, j) == T{}) continue;
        sum += exponent_of(a(i, j)) + rows[i];
        ++count;
      }
      const double centred = -sum / std::max(count, 1);
      change = std::max(change, std::fabs(centred - cols[j]));
      cols[j] = centred;
    });
    Team().sync();
    return Team().reduce(change, Larger());
  }

  int n_;
  int sides_;
  T* matrix_;
  T* inverse_;
  T* right_sides_;
  /// The exponents of the rows, those of the columns, 4n spare ones, and those of the sides.
  int* rows_;
  double* means_;
};

}  // namespace shoal
