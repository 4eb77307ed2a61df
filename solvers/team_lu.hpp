#pragma once

// LU by a team, at any size, in LAPACK's form and with LAPACK's pivots. It divides by its pivots,
// so it works over the whole range. T is an OnDevice type, on a CPU too.

#include "src/cuda/complex.hpp"
#include "src/stack.hpp"
#include "src/team.hpp"

namespace shoal::cuda {

template <class T, class Team>
class TeamLu {
 public:
  /// The matrix is column-major. Pivots count from 1.
  SHOAL_HOST_DEVICE TeamLu(const Stack<T>& lu, int* pivots)
      : lu_(lu), pivots_(pivots), n_(static_cast<int>(lu.rows)) {}

  SHOAL_HOST_DEVICE void factor() const {
    const Team team;
    for (int k = 0; k < n_; ++k) {
      Candidate best{0, k};
      share(team, n_ - k, [&](int i) {
        if (magnitude(lu_(k + i, k)) > best.size) best = {magnitude(lu_(k + i, k)), k + i};
      });
      const auto row = static_cast<int>(team.reduce(best, Larger()).place);
      if (team.rank() == 0) pivots_[k] = row + 1;
      share(team, n_, [&](int j) { exchange(lu_(k, j), lu_(row, j)); });
      team.sync();
      const T pivot = lu_(k, k);
      const int rest = pivot == T{} ? 0 : n_ - k - 1;
      share(team, rest, [&](int i) { lu_(k + 1 + i, k) = quotient(lu_(k + 1 + i, k), pivot); });
      team.sync();
      subtract(lu_, k, k + 1, rest, lu_.columns(k + 1, rest));
    }
  }

  /// Replaces column-major `x` with the solution of A x = x, or of A^T x = x.
  SHOAL_HOST_DEVICE void solve(const Stack<T>& x, bool transposed) const {
    const Team team;
    const Stack<T> triangles = transposed ? lu_.transposed() : lu_;
    if (!transposed) exchange_rows(x, true);
    for (int step = 0; step < 2 * n_; ++step) {
      const bool forward = step < n_;
      const int k = forward ? step : 2 * n_ - 1 - step;
      if (forward == transposed) {  // This is U. The diagonal of L is 1.
        share(team, static_cast<int>(x.cols),
              [&](int j) { x(k, j) = quotient(x(k, j), lu_(k, k)); });
        team.sync();
      }
      subtract(triangles, k, forward ? k + 1 : 0, forward ? n_ - k - 1 : k, x);
    }
    if (transposed) exchange_rows(x, false);
  }

 private:
  static SHOAL_HOST_DEVICE void exchange(T& a, T& b) {
    const T old = a;
    a = b;
    b = old;
  }

  /// Takes multiples of row k of x, which column k of `factors` gives, from `count` other rows.
  static SHOAL_HOST_DEVICE void subtract(const Stack<T>& factors, int k, int first, int count,
                                         const Stack<T>& x) {
    share(Team(), static_cast<int>(x.cols), count, [&](int j, int i) {
      x(first + i, j) = mul_add(-factors(first + i, k), x(k, j), x(first + i, j));
    });
    Team().sync();
  }

  SHOAL_HOST_DEVICE void exchange_rows(const Stack<T>& x, bool forward) const {
    share(Team(), static_cast<int>(x.cols), [&](int j) {
      for (int step = 0; step < n_; ++step) {
        const int k = forward ? step : n_ - 1 - step;
        exchange(x(k, j), x(pivots_[k] - 1, j));
      }
    });
    Team().sync();
  }

  Stack<T> lu_;
  int* pivots_;
  int n_;
};

}  // namespace shoal::cuda
