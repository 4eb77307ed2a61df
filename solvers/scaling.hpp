#pragma once

// Scaling of rows and columns by powers of two, on either kind of device. It works on exponents, so
// nothing that matters leaves the range on the way.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "solvers/parts.hpp"
#include "src/stack.hpp"
#include "src/team.hpp"

namespace shoal {

/// Stands for the exponent of zero: below any other, with room to add to it.
inline constexpr int kZeroExponent = -(1 << 20);
inline constexpr int kDoubleBias = std::numeric_limits<double>::max_exponent - 1;
inline constexpr int kDoubleMantissaBits = std::numeric_limits<double>::digits - 1;

/// std::ilogb of the larger part, without a library call for ordinary values.
template <class T>
SHOAL_HOST_DEVICE int exponent_of(T value) {
  const double size = std::max(std::fabs(real_part(value)), std::fabs(imaginary_part(value)));
  const auto biased = static_cast<int>(std::bit_cast<std::uint64_t>(size) >> kDoubleMantissaBits);
  if (biased > 0) return biased - kDoubleBias;
  return size == 0 || sizeof(Real<T>) < sizeof(double) ? kZeroExponent : std::ilogb(size);
}

/// std::ldexp, likewise.
template <class T>
SHOAL_HOST_DEVICE T times_power_of_two(T value, int exponent) {
  if constexpr (kIsComplex<T>) {
    return {times_power_of_two(value.real(), exponent), times_power_of_two(value.imag(), exponent)};
  } else {
    if (exponent <= -kDoubleBias || exponent >= kDoubleBias) return std::ldexp(value, exponent);
    const auto bits = static_cast<std::uint64_t>(exponent + kDoubleBias) << kDoubleMantissaBits;
    return static_cast<T>(value * std::bit_cast<double>(bits));
  }
}

/// The scaling that brings a line whose largest exponent is `largest` to about 1.
constexpr int exponent_to_unit(int largest) { return largest < kZeroExponent / 2 ? 0 : -largest; }

/// to(i, j) = from(i, j) 2^(rows[i] + column_sign cols[j]).
template <class T, class Team>
SHOAL_HOST_DEVICE void scale_entries(const Team& team, const Stack<const T>& from,
                                     const Stack<T>& to, const int* rows, const int* cols,
                                     int column_sign = 1) {
  share_entries(team, to, [&](int i, int j) {
    to(i, j) = times_power_of_two(from(i, j), rows[i] + column_sign * cols[j]);
  });
  team.sync();
}

/// Finds the exponents that bring each column to about 1 once the rows are scaled. Returns their
/// sum.
template <class T, class Team>
SHOAL_HOST_DEVICE Index find_column_exponents(const Team& team, const Stack<const T>& a,
                                              const int* rows, int* cols) {
  Index sum = 0;
  share(team, static_cast<int>(a.cols), [&](int j) {
    int largest = kZeroExponent;
    for (int i = 0; i < a.rows; ++i) largest = std::max(largest, exponent_of(a(i, j)) + rows[i]);
    cols[j] = exponent_to_unit(largest);
    sum += cols[j];
  });
  team.sync();
  return team.reduce(sum, Plus());
}

/// Brings the columns to about 1 and then the rows, starting from the row exponents given.
/// Returns the sum of all exponents, which is log2 of what the determinant gains.
template <class T, class Team>
SHOAL_HOST_DEVICE Index scale_columns_then_rows(const Team& team, const Stack<const T>& a,
                                                int* rows, int* cols) {
  const Index gain = find_column_exponents(team, a, rows, cols);
  return gain + find_column_exponents(team, a.transposed(), cols, rows);
}

/// The scaling of a square matrix. Rows go first or columns do, whichever gives the larger
/// determinant. `spare` has room for 2n exponents. All teams take the same branches.
template <class T, class Team>
SHOAL_HOST_DEVICE void find_scaling(const Team& team, const Stack<const T>& a, int* rows, int* cols,
                                    int* spare) {
  const auto n = static_cast<int>(a.rows);
  share(team, n, [&](int i) { cols[i] = spare[i] = 0; });
  team.sync();
  const Index rows_first = scale_columns_then_rows(team, a.transposed(), cols, rows);
  const Index columns_first = scale_columns_then_rows(team, a, spare, spare + n);
  bool light = false;
  share(team, n, [&](int j) { light |= cols[j] > 0; });
  const bool any_light = team.any(light);
  if (columns_first > rows_first || (columns_first == rows_first && any_light)) {
    share(team, n, [&](int i) {
      rows[i] = spare[i];
      cols[i] = spare[n + i];
    });
  }
  team.sync();
}

}  // namespace shoal
