#pragma once

// Cholesky by a team, at any size, in the lower triangle. T is an OnDevice type, on a CPU too.

#include <cmath>

#include "solvers/determinant.hpp"
#include "src/cuda/complex.hpp"
#include "src/team.hpp"

namespace shoal::cuda {

template <class T, class Team>
class TeamCholesky {
 public:
  /// The matrix is column-major.
  SHOAL_HOST_DEVICE explicit TeamCholesky(const Stack<T>& l)
      : l_(l), n_(static_cast<int>(l.rows)) {}

  /// Returns false at a pivot that is not positive.
  [[nodiscard]] SHOAL_HOST_DEVICE bool factor() const {
    const Team team;
    for (int k = 0; k < n_; ++k) {
      const Real<T> pivot = real_part(l_(k, k));
      team.sync();
      if (!(pivot > 0)) return false;
      const Real<T> root = std::sqrt(pivot);
      share(team, n_ - k,
            [&](int i) { l_(k + i, k) = i == 0 ? T{root} : divided(l_(k + i, k), root); });
      team.sync();
      const int first = k + 1;
      share(team, n_ - first, n_ - first, [&](int j, int i) {
        if (i < j) return;
        T& entry = l_(first + i, first + j);
        entry = mul_add(-l_(first + i, k), conjugate(l_(first + j, k)), entry);
      });
      team.sync();
    }
    return true;
  }

  /// Replaces column-major `x` with the solution of L x = x, or of L^H x = x.
  SHOAL_HOST_DEVICE void solve(const Stack<T>& x, bool adjoint) const {
    const Team team;
    const auto columns = static_cast<int>(x.cols);
    const auto entry = [&](int i, int k) { return adjoint ? conjugate(l_(k, i)) : l_(i, k); };
    for (int step = 0; step < n_; ++step) {
      const int k = adjoint ? n_ - 1 - step : step;
      share(team, columns, [&](int j) { x(k, j) = quotient(x(k, j), entry(k, k)); });
      team.sync();
      share(team, columns, n_ - 1 - step, [&](int j, int other) {
        const int i = adjoint ? other : k + 1 + other;
        x(i, j) = mul_add(-entry(i, k), x(k, j), x(i, j));
      });
      team.sync();
    }
  }

  /// Replaces L with the lower triangle of W^H W, where W is its inverse.
  SHOAL_HOST_DEVICE void square(const Stack<T>& w) const {
    share(Team(), n_, n_, [&](int j, int i) {
      if (i < j) return;
      T sum = 0;
      for (int k = i; k < n_; ++k) sum = mul_add(conjugate(w(k, i)), w(k, j), sum);
      l_(i, j) = sum;
    });
    Team().sync();
  }

 private:
  Stack<T> l_;
  int n_;
};

}  // namespace shoal::cuda
