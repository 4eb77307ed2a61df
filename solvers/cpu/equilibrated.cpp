#include "solvers/cpu/equilibrated.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <numeric>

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

/// Brings the columns to about 1 and then the rows, starting from the row exponents given.
/// Returns the sum of all exponents, which is log2 of what the determinant gains.
template <class T>
Index scale_columns_then_rows(const Stack<const T>& a, int* rows, int* cols) {
  find_column_exponents(a, rows, cols);
  find_column_exponents(a.transposed(), cols, rows);
  return std::accumulate(rows, rows + a.rows, std::accumulate(cols, cols + a.cols, Index{0}));
}

/// Sets each cols[j] so that the exponents of column j's nonzero entries, scaled, have mean 0.
/// Returns the largest change.
template <class T>
double centre_columns(const Stack<const T>& a, const double* rows, double* cols) {
  double change = 0;
  for (Index j = 0; j < a.cols; ++j) {
    double sum = 0;
    int count = 0;
    for (Index i = 0; i < a.rows; ++i) {
      if (a(i, j) == T{}) continue;
      sum += exponent_of(largest_part(a(i, j))) + rows[i];
      ++count;
    }
    const double centred = -sum / std::max(count, 1);
    change = std::max(change, std::abs(centred - cols[j]));
    cols[j] = centred;
  }
  return change;
}

}  // namespace

template <class T>
Equilibrated<T>::Equilibrated(Index n, Index most_right_sides, Arena& arena)
    : matrix_(Stack<T>::row_major(arena.take<T>(n * n), n, n)),
      inverse_(matrix_.over(arena.take<T>(n * n))),
      right_sides_(Stack<T>::row_major(arena.take<T>(n * most_right_sides), n, most_right_sides)),
      row_exponents_(arena.take<int>(n)),
      column_exponents_(arena.take<int>(n)),
      side_exponents_(arena.take<int>(most_right_sides)),
      other_exponents_(arena.take<int>(2 * n)),
      means_(arena.take<double>(2 * n)) {}

template <class T>
Stack<const T> Equilibrated<T>::scale_matrix(const Stack<const T>& a) {
  const Index n = a.rows;
  std::fill_n(column_exponents_, n, 0);
  const Index rows_first =
      scale_columns_then_rows(a.transposed(), column_exponents_, row_exponents_);
  const bool any_light = *std::max_element(column_exponents_, column_exponents_ + n) > 0;
  std::fill_n(other_exponents_, n, 0);
  const Index columns_first = scale_columns_then_rows(a, other_exponents_, other_exponents_ + n);
  if (columns_first > rows_first || (columns_first == rows_first && any_light)) {
    std::copy_n(other_exponents_, n, row_exponents_);
    std::copy_n(other_exponents_ + n, n, column_exponents_);
  }
  scale(a, matrix_, row_exponents_, column_exponents_);
  return matrix_;
}

template <class T>
bool Equilibrated<T>::rescale_by_means(const Stack<const T>& a) {
  const Index n = a.rows;
  // An entry this far below the others hides a scaling, and is not just a small random value.
  constexpr int kUnlike = -std::numeric_limits<Real<T>>::digits / 2;
  Index nonzeros = 0;
  Index unlike = 0;
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) {
      if (a(i, j) == T{}) continue;
      ++nonzeros;
      unlike +=
          exponent_of(largest_part(a(i, j))) + row_exponents_[i] + column_exponents_[j] < kUnlike;
    }
  }
  if (unlike * 64 < nonzeros || nonzeros == 0) return false;

  constexpr int kMaxSweeps = 256;
  std::copy_n(row_exponents_, n, means_);
  std::copy_n(column_exponents_, n, means_ + n);
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    centre_columns(a, means_, means_ + n);
    if (centre_columns(a.transposed(), means_ + n, means_) < 1.0 / 64) break;
  }
  std::transform(means_, means_ + n, row_exponents_,
                 [](double mean) { return static_cast<int>(std::lround(mean)); });
  scale_columns_then_rows(a, row_exponents_, column_exponents_);
  scale(a, matrix_, row_exponents_, column_exponents_);
  return true;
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

#define SHOAL_INSTANTIATE(T) template class Equilibrated<T>;
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cpu
