#pragma once

// The parts of a real value, a std::complex or a device's complex value.

#include <limits>

#include "src/scalar.hpp"

namespace shoal {

template <class T>
constexpr Real<T> real_part(T value) {
  if constexpr (kIsComplex<T>) {
    return value.real();
  } else {
    return value;
  }
}

template <class T>
constexpr Real<T> imaginary_part([[maybe_unused]] T value) {
  if constexpr (kIsComplex<T>) {
    return value.imag();
  } else {
    return 0;
  }
}

template <class T>
constexpr bool is_finite_value(T value) {
  constexpr Real<T> kLargest = std::numeric_limits<Real<T>>::max();
  const auto in_range = [](Real<T> part) { return part >= -kLargest && part <= kLargest; };
  return in_range(real_part(value)) && in_range(imaginary_part(value));
}

}  // namespace shoal
