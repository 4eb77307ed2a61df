#pragma once

// Judges a result by its residual on one random vector, which takes n^2 steps and no library.

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <random>
#include <type_traits>
#include <vector>

#include "benchmarks/contestant.hpp"
#include "benchmarks/factor_check.hpp"
#include "benchmarks/order.hpp"

namespace race {

template <class T>
class Residuals {
 public:
  Residuals(const Batch<T>& batch, Order order)
      : batch_(batch), order_(order), v_(batch.columns), t_(batch.n), u_(batch.n), w_(batch.n) {
    std::mt19937 generator(batch.n);
    std::uniform_real_distribution<double> distribution(0.5, 1.0);
    for (Wide& value : v_) value = distribution(generator);
  }

  /// The residual of problem i, in units of n eps and the operands' norms, as in LAPACK's tests.
  double ratio(std::int64_t i) {
    const double x_norm = multiply(batch_.x, i, v_, t_);
    if (batch_.operation == Operation::inverse) {
      // An algorithm keeps either AX - I or XA - I small.
      const double a_norm = multiply(batch_.a, i, t_, u_);
      multiply(batch_.a, i, v_, t_);
      multiply(batch_.x, i, t_, w_);
      return std::min(distance(u_, v_), distance(w_, v_)) / (a_norm * x_norm);
    }
    const double b_norm = multiply(batch_.b, i, v_, u_);
    if (batch_.operation == Operation::solve) {
      const double a_norm = multiply(batch_.a, i, t_, w_);
      return distance(w_, u_) / (a_norm * x_norm);
    }
    const double a_norm = multiply(batch_.a, i, u_, w_);
    return distance(w_, t_) / (a_norm * b_norm);
  }

 private:
  using Wide = std::conditional_t<kIsComplex<T>, std::complex<double>, double>;
  using Vector = std::vector<Wide>;

  static double magnitude(Wide value) {
    return std::abs(std::real(value)) + std::abs(std::imag(value));
  }

  /// out = matrices[i] in. Returns the matrix's infinity norm.
  double multiply(const T* matrices, std::int64_t i, const Vector& in, Vector& out) const {
    const auto [batch_stride, row_stride, column_stride] =
        strides_of(order_, batch_, std::ssize(in));
    double norm = 0;
    for (int row = 0; row < batch_.n; ++row) {
      const T* elements = matrices + i * batch_stride + row * row_stride;
      Wide sum = 0;
      double row_norm = 0;
      for (std::int64_t column = 0; column < std::ssize(in); ++column) {
        const Wide element = elements[column * column_stride];
        sum += element * in[column];
        row_norm += magnitude(element);
      }
      out[row] = sum;
      norm = std::max(norm, row_norm);
    }
    return norm;
  }

  /// In units of n eps. NaN if any element is.
  [[nodiscard]] double distance(const Vector& left, const Vector& right) const {
    double largest = 0;
    for (int row = 0; row < batch_.n; ++row) {
      const double difference = magnitude(left[row] - right[row]);
      if (std::isnan(difference)) return difference;
      largest = std::max(largest, difference);
    }
    return largest / (batch_.n * std::numeric_limits<decltype(std::real(T{}))>::epsilon());
  }

  Batch<T> batch_;
  Order order_;
  Vector v_, t_, u_, w_;
};

/// Checks the last problem and every 7th, which visits every SIMD lane. Past
/// `most` of those, it takes longer odd steps.
template <class T>
bool is_right(const Batch<T>& batch, Order order, Kind kind,
              std::int64_t most = std::numeric_limits<std::int64_t>::max()) {
  if (batch.has_factors()) return factors_are_right(batch, order);
  const std::int64_t step = std::max<std::int64_t>(7, batch.count / most | 1);
  const double limit = kind == Kind::closed_form ? 1e4 : 30;
  Residuals<T> residuals(batch, order);
  std::int64_t checked = 0;
  std::int64_t refused = 0;
  for (std::int64_t i = batch.count - 1; i >= 0; i -= step, ++checked) {
    const double ratio = residuals.ratio(i);
    if (std::isnan(ratio)) ++refused;
    if (ratio >= limit) return false;
  }
  // A few random matrices are singular to single precision, and NaN is their right answer.
  const bool may_refuse =
      sizeof(std::real(T{})) == sizeof(float) &&
      (batch.operation == Operation::inverse || batch.operation == Operation::solve);
  return refused <= (may_refuse ? std::min(1 + checked / 200, checked - 1) : 0);
}

}  // namespace race
