#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "solvers/recipe.hpp"
#include "solvers/scaling.hpp"

namespace shoal {

template <class T>
SHOAL_HOST_DEVICE Real<T> modulus(T value) {
  if constexpr (kIsComplex<T>) {
    return std::hypot(value.real(), value.imag());
  } else {
    return std::fabs(value);
  }
}

template <class T>
constexpr T divided(T value, Real<T> divisor) {
  if constexpr (kIsComplex<T>) {
    return {value.real() / divisor, value.imag() / divisor};
  } else {
    return value / divisor;
  }
}

/// A product as mantissa 2^exponent, which cannot leave the range.
template <class T>
struct Determinant {
  T mantissa = 1;
  Index exponent = 0;

  /// `factor` is finite.
  SHOAL_HOST_DEVICE void multiply(T factor) {
    const T unit = without_exponent(factor);
    mantissa = without_exponent(mantissa * unit);
  }

  /// Writes the outputs of det or slogdet. Returns whether they are in range.
  [[nodiscard]] SHOAL_HOST_DEVICE bool store(Task task, T* value, Real<T>* logarithm) const {
    if (task == Task::det) {
      constexpr Index kBeyondRange = 1 << 12;
      const auto bounded = static_cast<int>(std::clamp(exponent, -kBeyondRange, +kBeyondRange));
      *value = mantissa == T{} ? T{} : times_power_of_two(mantissa, bounded);
      return is_finite_value(*value);
    }
    const Real<T> size = modulus(mantissa);
    *value = size == 0 ? T{} : divided(mantissa, size);
    *logarithm = static_cast<Real<T>>(std::log(static_cast<double>(size)) +
                                      static_cast<double>(exponent) * std::numbers::ln2);
    return true;
  }

 private:
  SHOAL_HOST_DEVICE T without_exponent(T value) {
    const int shift = exponent_to_unit(exponent_of(value));
    exponent -= shift;
    return times_power_of_two(value, shift);
  }
};

}  // namespace shoal
