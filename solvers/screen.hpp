#pragma once

// The limits of the cheap tests by which a fast kernel vouches for a solution. They are far
// stricter than the test of singularity: a matrix that fails one is only given that test.

#include <algorithm>
#include <limits>

#include "src/scalar.hpp"

namespace shoal {

/// Below this, underflow may have cost a value its precision.
template <class T>
inline constexpr Real<T> kTiny = std::numeric_limits<Real<T>>::min() / kEpsilon<T>;

/// The condition number up to which results are trusted. Single precision has no digits to spare.
template <class T>
inline constexpr Real<T> kTrustedCondition = sizeof(Real<T>) == sizeof(float) ? 0x1p15F : 0x1p36F;

/// The ratio of a pivot to its column's largest magnitude that rounding alone could produce in a
/// singular matrix.
template <class T>
constexpr Real<T> pivot_noise(int n) {
  const auto size = static_cast<Real<T>>(n);
  return std::min<Real<T>>(0.125, size * size / (4 * kTrustedCondition<T>));
}

}  // namespace shoal
