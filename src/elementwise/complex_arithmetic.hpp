#pragma once

// Complex products, quotients and powers, with NumPy's results at zero.

#include <cmath>
#include <concepts>
#include <limits>

#include "src/elementwise/conversion.hpp"

namespace shoal::arithmetic {

/// Here and below, sums of products are fused explicitly. Left apart, GCC fuses them in vectorised
/// loops only, whatever its flags say, and a result would depend on its position.
template <class R>
SHOAL_HOST_DEVICE Complex<R> times(Complex<R> a, Complex<R> b) {
  return a * b;
}

template <std::floating_point R>
constexpr R over(R a, R b) {
  return a / b;
}

/// Smith's method, which squares nothing. Operands near the top of the range are halved first,
/// since its sums would overflow.
template <class R>
SHOAL_HOST_DEVICE inline Complex<R> over(Complex<R> a, Complex<R> b) {
  const auto room_for = [](Complex<R> z) {
    return std::fabs(z.re) + std::fabs(z.im) > std::numeric_limits<R>::max() ? R(0.5) : R(1);
  };
  const R above = room_for(a);
  const R below = room_for(b);
  // Multiplying both by -i makes the real part of the divisor its larger one.
  const bool turns = std::fabs(b.re) < std::fabs(b.im);
  const R p = (turns ? a.im : a.re) * above;
  const R q = (turns ? -a.re : a.im) * above;
  const R large = (turns ? b.im : b.re) * below;
  const R small = (turns ? -b.re : b.im) * below;
  const R ratio = small / large;
  const bool by_zero = large == 0 && small == 0;
  const R divisor = by_zero ? 0 : std::fma(small, ratio, large);
  const R restore = above == below ? 1 : (above < below ? R(2) : R(0.5));
  return {(by_zero ? p : std::fma(q, ratio, p)) / divisor * restore,
          (by_zero ? q : std::fma(-p, ratio, q)) / divisor * restore};
}

template <class R>
SHOAL_HOST_DEVICE Complex<R> power(Complex<R> base, Complex<R> exponent) {
  constexpr R kNaN = std::numeric_limits<R>::quiet_NaN();
  constexpr R kLargestMultiplied = 100;
  if (exponent == Complex<R>(0)) return 1;
  if (base == Complex<R>(0)) return exponent.re > 0 ? Complex<R>(0) : Complex<R>(kNaN, kNaN);
  auto z = convert<Complex<double>>(base);
  const R size = std::fabs(exponent.re);
  if (exponent.im == 0 && size < kLargestMultiplied && size == std::floor(size)) {
    if (exponent.re < 0) z = over(Complex<double>(1), z);
    auto bits = static_cast<int>(size);
    for (; bits % 2 == 0; bits /= 2) z = times(z, z);
    Complex<double> product = z;
    while ((bits /= 2) != 0) {
      z = times(z, z);
      if (bits % 2 != 0) product = times(product, z);
    }
    return convert<Complex<R>>(product);
  }
  const Complex<double> logarithm =
      times(convert<Complex<double>>(exponent),
            {std::log(std::hypot(z.re, z.im)), std::atan2(z.im, z.re)});
  const double modulus = std::exp(logarithm.re);
  return convert<Complex<R>>(Complex<double>(
      modulus * std::cos(logarithm.im), logarithm.im == 0 ? 0 : modulus * std::sin(logarithm.im)));
}

}  // namespace shoal::arithmetic
