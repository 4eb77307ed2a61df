#pragma once

// The screen of a solution, as on the CPU. A column's weight is its largest magnitude, and each
// right-hand side has been scaled to about 1. NaN fails.

#include "solvers/screen.hpp"

namespace shoal::cuda {

/// A bound on the weights of a scaled matrix.
inline constexpr float kScaledWeight = 2;

template <class T>
constexpr bool pivot_is_sound(Real<T> size, Real<T> weight, int n) {
  constexpr Real<T> kMaxGrowth = 0x1p30F;
  return size > weight * pivot_noise<T>(n) + kTiny<T> && size < weight * kMaxGrowth;
}

/// `weighted_size` is the sum of weight_i |x_i|.
template <class T>
constexpr bool solution_is_modest(Real<T> weighted_size) {
  return weighted_size <= kTrustedCondition<T>;
}

}  // namespace shoal::cuda
