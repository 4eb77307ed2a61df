#pragma once

// Judges the results of lu, lu_solve, cholesky and det, with no library.

#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "benchmarks/contestant.hpp"
#include "benchmarks/order.hpp"

namespace race {

template <class T>
class FactorResiduals {
 public:
  FactorResiduals(const Batch<T>& batch, Order order) : batch_(batch), order_(order), n_(batch.n) {}

  /// The residual of problem i on one vector, in units of n eps and the operands' norms.
  [[nodiscard]] double ratio(std::int64_t i) const {
    Values a = load(batch_.a, i, n_);
    if (batch_.operation == Operation::det) return determinant_ratio(a, batch_.x[i]);
    const Values x = load(batch_.x, i, batch_.columns);
    const int* const pivots = batch_.pivots + i * n_;
    if (batch_.operation == Operation::lu_solve) {
      return distance(times_lu(a, pivots, x), load(batch_.b, i, 1)) / (largest(a) * largest(x));
    }
    Values v(n_);
    for (int k = 0; k < n_; ++k) v[k] = std::cos(k) + 2;
    const auto entry = [&](const Values& matrix, int row, int col) {
      return matrix[row * n_ + col];
    };
    const double scale = n_ * largest(a) * largest(v);
    if (batch_.operation == Operation::lu) {
      return distance(times_lu(x, pivots, v), times(v, std::bind_front(entry, std::cref(a)))) /
             scale;
    }
    const auto lower = [&](int row, int col) { return row >= col ? entry(x, row, col) : 0.0; };
    const auto adjoint = [&](int row, int col) { return std::conj(lower(col, row)); };
    const auto whole = [&](int row, int col) {
      return row >= col ? entry(a, row, col) : std::conj(entry(a, col, row));
    };
    return distance(times(times(v, adjoint), lower), times(v, whole)) / scale;
  }

 private:
  using Wide = std::complex<double>;
  using Values = std::vector<Wide>;
  static constexpr double kEpsilon = std::numeric_limits<decltype(std::real(T{}))>::epsilon();

  /// Row by row.
  [[nodiscard]] Values load(const T* matrices, std::int64_t i, int columns) const {
    const auto [batch_stride, row_stride, column_stride] = strides_of(order_, batch_, columns);
    Values values(n_ * columns);
    for (int k = 0; k < n_ * columns; ++k) {
      values[k] =
          matrices[i * batch_stride + k / columns * row_stride + k % columns * column_stride];
    }
    return values;
  }

  template <class Entry>
  [[nodiscard]] Values times(const Values& v, const Entry& entry) const {
    Values product(n_);
    for (int k = 0; k < n_ * n_; ++k) product[k / n_] += entry(k / n_, k % n_) * v[k % n_];
    return product;
  }

  [[nodiscard]] Values times_lu(const Values& lu, const int* pivots, const Values& v) const {
    const Values upper =
        times(v, [&](int row, int col) { return row <= col ? lu[row * n_ + col] : 0.0; });
    Values product = times(
        upper, [&](int row, int col) { return row > col ? lu[row * n_ + col] : Wide(row == col); });
    for (int k = n_ - 1; k >= 0; --k) std::swap(product[k], product.at(pivots[k] - 1));
    return product;
  }

  /// Against plain elimination, whose pivots also stand in for the condition number.
  [[nodiscard]] double determinant_ratio(Values& a, Wide found) const {
    Wide product = 1;
    double condition = 0;
    const double size = largest(a);
    for (int k = 0; k < n_; ++k) {
      int best = k;
      for (int i = k; i < n_; ++i)
        best = std::norm(a[i * n_ + k]) > std::norm(a[best * n_ + k]) ? i : best;
      if (best != k) std::swap_ranges(&a[k * n_], &a[k * n_] + n_, &a[best * n_]);
      const Wide pivot = a[k * n_ + k];
      product *= best == k ? pivot : -pivot;
      condition = std::max(condition, n_ * size / std::abs(pivot));
      for (int i = k + 1; i < n_; ++i) {
        const Wide factor = a[i * n_ + k] / pivot;
        for (int j = k + 1; j < n_; ++j) a[i * n_ + j] -= factor * a[k * n_ + j];
      }
    }
    return std::abs(found - product) / (std::abs(product) * condition * n_ * kEpsilon);
  }

  static double largest(const Values& values) {
    return std::abs(std::ranges::max(values, {}, [](Wide value) { return std::norm(value); }));
  }

  [[nodiscard]] double distance(const Values& left, const Values& right) const {
    double sum = 0;
    for (int k = 0; k < n_; ++k) sum += std::norm(left[k] - right[k]);
    return std::sqrt(sum) / (n_ * kEpsilon);
  }

  Batch<T> batch_;
  Order order_;
  int n_;
};

/// Checks about 17 problems, an odd number apart, which visits every SIMD lane.
template <class T>
bool factors_are_right(const Batch<T>& batch, Order order) {
  const FactorResiduals<T> residuals(batch, order);
  for (std::int64_t i = batch.count - 1; i >= 0; i -= batch.count / 17 | 1) {
    if (!(residuals.ratio(i) < 30)) return false;
  }
  return true;
}

}  // namespace race
