#pragma once

// The test of singularity to working precision, on either kind of device.

#include <algorithm>
#include <cmath>

#include "solvers/parts.hpp"
#include "src/stack.hpp"
#include "src/team.hpp"

namespace shoal {

template <class T, class Team = Solo>
SHOAL_HOST_DEVICE bool is_finite(const Stack<T>& matrix, const Team& team = {}) {
  bool finite = true;
  share_entries(team, matrix, [&](int i, int j) { finite &= is_finite_value(matrix(i, j)); });
  return !team.any(!finite);
}

/// A sum in twice the precision of double: `low` collects the rounding errors of `high`.
struct WideSum {
  double high = 0;
  double low = 0;

  friend constexpr WideSum operator+(WideSum a, WideSum b) {
    const double sum = a.high + b.high;
    const double b_part = sum - a.high;
    return {sum, (a.low + b.low) + ((a.high - (sum - b_part)) + (b.high - b_part))};
  }

  friend SHOAL_HOST_DEVICE WideSum operator*(double a, WideSum b) {
    const double product = a * b.high;
    return {product, std::fma(a, b.high, -product) + a * b.low};
  }
};

struct WideComplex {
  WideSum real;
  WideSum imaginary;

  template <class T>
  SHOAL_HOST_DEVICE void add_product(T a, const WideComplex& b) {
    real = real + real_part(a) * b.real;
    if constexpr (kIsComplex<T>) {
      real = real + -a.imag() * b.imaginary;
      imaginary = imaginary + a.real() * b.imaginary + a.imag() * b.real;
    }
  }
};

/// Whether entry (row, col) of x a x is near that of x. If a is singular, the large part of x is
/// made of a's null vectors, and x a x loses it. Seeing that takes more than working precision.
template <class T, class Team>
SHOAL_HOST_DEVICE bool reproduces_entry(const Team& team, const Stack<const T>& a,
                                        const Stack<const T>& x, int row, int col) {
  WideComplex entry;
  share(team, static_cast<int>(a.rows), [&](int i) {
    WideComplex product;
    for (int j = 0; j < a.cols; ++j) {
      product.add_product(a(i, j), {{real_part(x(j, col))}, {imaginary_part(x(j, col))}});
    }
    entry.add_product(x(row, i), product);
  });
  const double real = real_part(x(row, col));
  const double imaginary = imaginary_part(x(row, col));
  const auto distance = [&](WideSum part, double wanted) {
    const WideSum total = team.reduce(part, Plus());
    return total.high - wanted + total.low;
  };
  const double real_distance = distance(entry.real, real);
  return std::hypot(real_distance, distance(entry.imaginary, imaginary)) <
         std::hypot(real, imaginary) / 2;
}

/// Whether the terms a_ij x_ji, which should sum to n, say that x is clearly a's inverse.
/// `sum_of_sizes` may be too large but not too small, and `trace_error` likewise.
template <class T>
constexpr bool is_clearly_inverse(double sum_of_sizes, double trace_error) {
  return kEpsilon<T> * sum_of_sizes < 1.0 / 64 && trace_error < 0.5;
}

/// Whether x can be trusted as the inverse of a. Scaling the rows or columns of a does not change
/// the answer.
template <class T, class Team = Solo>
SHOAL_HOST_DEVICE bool passes_inverse_test(const Stack<const T>& a, const Stack<const T>& x,
                                           const Team& team = {}) {
  // For a singular matrix the terms are too large for their sum to mean anything, or, where zeros
  // in a hide the large part of x, the sum is wrong.
  const auto n = static_cast<int>(a.rows);
  double trace_real = 0;
  double trace_imaginary = 0;
  double sum_of_sizes = 0;
  Candidate largest;
  share(team, n, n, [&](int i, int j) {
    const double a_real = real_part(a(i, j));
    const double a_imaginary = imaginary_part(a(i, j));
    double real = a_real * real_part(x(j, i));
    double size = std::fabs(real);
    if constexpr (kIsComplex<T>) {
      real -= a_imaginary * x(j, i).imag();
      const double imaginary = a_real * x(j, i).imag() + a_imaginary * x(j, i).real();
      trace_imaginary += imaginary;
      size = std::sqrt(real * real + imaginary * imaginary);
    }
    trace_real += real;
    sum_of_sizes += size;
    if (size > largest.size) largest = {size, Index{i} * n + j};
  });
  sum_of_sizes = team.reduce(sum_of_sizes, Plus());
  trace_real = team.reduce(trace_real, Plus());
  const double trace_error = std::hypot(trace_real - n, team.reduce(trace_imaginary, Plus()));
  if (is_clearly_inverse<T>(sum_of_sizes, trace_error)) return true;
  const double limit = std::max(0.5, std::sqrt(static_cast<double>(n)) / 4);
  if (!(kEpsilon<T> * sum_of_sizes < limit && trace_error < 0.5)) return false;
  // Those two tests alone let through a few in a hundred large singular matrices.
  const Index place = team.reduce(largest, Larger()).place;
  return reproduces_entry(team, a, x, static_cast<int>(place % n), static_cast<int>(place / n));
}

}  // namespace shoal
