#pragma once

// Arithmetic that reads the same for real and complex values in device code, where std::complex has
// none.

#include <cmath>
#include <complex>
#include <type_traits>

#include "src/scalar.hpp"

namespace shoal::cuda {

/// Laid out and aligned like std::complex.
template <class R>
struct Complex {
  R re;
  R im;

  Complex() = default;
  constexpr Complex(R real_part, R imaginary_part = 0) : re(real_part), im(imaginary_part) {}
  [[nodiscard]] constexpr R real() const { return re; }
  [[nodiscard]] constexpr R imag() const { return im; }

  friend constexpr bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  friend constexpr Complex operator-(Complex a) { return {-a.re, -a.im}; }
  friend constexpr Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend constexpr Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend SHOAL_HOST_DEVICE Complex operator*(Complex a, Complex b) {
    return {std::fma(a.re, b.re, -a.im * b.im), std::fma(a.re, b.im, a.im * b.re)};
  }
};

/// The type in which kernels see a floating type.
template <class T>
using OnDevice = std::conditional_t<kIsComplex<T>, Complex<Real<T>>, T>;

/// For explicit instantiations.
#define SHOAL_FOR_EACH_DEVICE_TYPE(MACRO) \
  MACRO(float) MACRO(double) MACRO(Complex<float>) MACRO(Complex<double>)

/// a b + c.
template <class T>
SHOAL_HOST_DEVICE T mul_add(T a, T b, T c) {
  if constexpr (kIsComplex<T>) {
    return {std::fma(a.re, b.re, std::fma(-a.im, b.im, c.re)),
            std::fma(a.re, b.im, std::fma(a.im, b.re, c.im))};
  } else {
    return std::fma(a, b, c);
  }
}

template <class T>
constexpr T conjugate(T value) {
  if constexpr (kIsComplex<T>) value.im = -value.im;
  return value;
}

/// |re| + |im|, which is within a factor of 1.5 of the modulus.
template <class T>
SHOAL_HOST_DEVICE Real<T> magnitude(T value) {
  if constexpr (kIsComplex<T>) {
    return std::fabs(value.re) + std::fabs(value.im);
  } else {
    return std::fabs(value);
  }
}

/// a / b. It squares no part of b, so it works over the whole range.
template <class T>
SHOAL_HOST_DEVICE T quotient(T a, T b) {
  if constexpr (kIsComplex<T>) {
    const Real<T> size = magnitude(b);
    const T direction = {b.re / size, -b.im / size};
    const T above = a * direction;
    const Real<T> below = (b * direction).re;
    return {above.re / below, above.im / below};
  } else {
    return a / b;
  }
}

/// 1 / value, in one division. A complex value's square must be in range, or the result is not
/// accurate.
template <class T>
SHOAL_HOST_DEVICE T reciprocal(T value) {
  if constexpr (kIsComplex<T>) {
    const Real<T> factor = 1 / std::fma(value.re, value.re, value.im * value.im);
    return {value.re * factor, -value.im * factor};
  } else {
    return 1 / value;
  }
}

}  // namespace shoal::cuda
