#include "solvers/cpu/equilibrated.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>

namespace shoal::cpu {
namespace {

/// Stands for the exponent of zero: below any other, with room to add to it.
constexpr int kZeroExponent = -(1 << 20);
constexpr int kBias = std::numeric_limits<double>::max_exponent - 1;
constexpr int kMantissaBits = std::numeric_limits<double>::digits - 1;

template <class T>
double largest_part(T value) {
  return std::max(std::abs(std::real(value)), std::abs(std::imag(value)));
}

/// std::ilogb, without a library call for ordinary values.
int exponent_of(double size) {
  const int biased = static_cast<int>(std::bit_cast<std::uint64_t>(size) >> kMantissaBits);
  if (biased > 0) return biased - kBias;
  return size == 0 ? kZeroExponent : std::ilogb(size);
}

/// std::ldexp, likewise.
template <class T>
T times_power_of_two(T value, int exponent) {
  if constexpr (kIsComplex<T>) {
    return {times_power_of_two(value.real(), exponent), times_power_of_two(value.imag(), exponent)};
  } else {
    if (std::abs(exponent) >= kBias) return std::ldexp(value, exponent);
    const auto bits = static_cast<std::uint64_t>(exponent + kBias) << kMantissaBits;
    return static_cast<T>(value * std::bit_cast<double>(bits));
  }
}

int exponent_to_unit(int largest) { return largest < kZeroExponent / 2 ? 0 : -largest; }

/// to(i, j) = from(i, j) 2^(rows[i] + column_sign cols[j]).
template <class T>
void scale(const Stack<const T>& from, const Stack<T>& to, const int* rows, const int* cols,
           int column_sign = 1) {
  for (Index i = 0; i < from.rows; ++i) {
    for (Index j = 0; j < from.cols; ++j) {
      to(i, j) = times_power_of_two(from(i, j), rows[i] + column_sign * cols[j]);
    }
  }
}

/// Finds the exponents that bring each column to about 1 once the rows are scaled.
template <class T>
void find_column_exponents(const Stack<const T>& a, const int* rows, int* cols) {
  std::fill_n(cols, a.cols, kZeroExponent);
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) {
      cols[j] = std::max(cols[j], exponent_of(largest_part(a(i, j))) + rows[i]);
    }
  }
  std::transform(cols, cols + a.cols, cols, exponent_to_unit);
}

}  // namespace

template <class T>
bool passes_inverse_test(const Stack<const T>& a, const Stack<const T>& x) {
  // The terms a_ij x_ji sum to n. For a singular matrix they are too large for that sum to mean
  // anything, or, where zeros in a hide the large part of x, the sum is wrong.
  double sum_of_sizes = 0;
  std::complex<double> trace = 0;
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) {
      if constexpr (kIsComplex<T>) {
        const auto term = std::complex<double>(a(i, j)) * std::complex<double>(x(j, i));
        sum_of_sizes += std::sqrt(term.real() * term.real() + term.imag() * term.imag());
        trace += term;
      } else {
        const double term = static_cast<double>(a(i, j)) * x(j, i);
        sum_of_sizes += std::abs(term);
        trace += term;
      }
    }
  }
  const auto n = static_cast<double>(a.rows);
  return kEpsilon<T> * sum_of_sizes < std::max(0.5, std::sqrt(n) / 4) && std::abs(trace - n) < 0.5;
}

template <class T>
bool is_finite(const Stack<const T>& matrix) {
  bool finite = true;
  for (Index i = 0; i < matrix.rows; ++i) {
    for (Index j = 0; j < matrix.cols; ++j) {
      finite &= std::isfinite(std::real(matrix(i, j))) && std::isfinite(std::imag(matrix(i, j)));
    }
  }
  return finite;
}

template <class T>
Equilibrated<T>::Equilibrated(Index n, Index most_right_sides, Arena& arena)
    : matrix_(Stack<T>::row_major(arena.take<T>(n * n), n, n)),
      inverse_(matrix_.over(arena.take<T>(n * n))),
      right_sides_(Stack<T>::row_major(arena.take<T>(n * most_right_sides), n, most_right_sides)),
      row_exponents_(arena.take<int>(n)),
      column_exponents_(arena.take<int>(n)),
      side_exponents_(arena.take<int>(most_right_sides)) {}

template <class T>
Stack<const T> Equilibrated<T>::scale_matrix(const Stack<const T>& a) {
  for (Index i = 0; i < a.rows; ++i) {
    double largest = 0;
    for (Index j = 0; j < a.cols; ++j) largest = std::max(largest, largest_part(a(i, j)));
    row_exponents_[i] = exponent_to_unit(exponent_of(largest));
  }
  find_column_exponents(a, row_exponents_, column_exponents_);
  scale(a, matrix_, row_exponents_, column_exponents_);
  return matrix_;
}

template <class T>
Stack<const T> Equilibrated<T>::scale_right_sides(const Stack<const T>& b) {
  right_sides_ = Stack<T>::row_major(right_sides_.data, b.rows, b.cols);
  find_column_exponents(b, row_exponents_, side_exponents_);
  scale(b, right_sides_, row_exponents_, side_exponents_);
  return right_sides_;
}

template <class T>
void Equilibrated<T>::unscale_inverse() {
  scale<T>(inverse_, inverse_, column_exponents_, row_exponents_);
}

template <class T>
void Equilibrated<T>::unscale_solution() {
  scale<T>(right_sides_, right_sides_, column_exponents_, side_exponents_, -1);
}

#define SHOAL_INSTANTIATE(T)                                                       \
  template bool passes_inverse_test(const Stack<const T>&, const Stack<const T>&); \
  template bool is_finite(const Stack<const T>&);                                  \
  template class Equilibrated<T>;
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cpu
