#pragma once

// Conversions between element types, for the kernels of every backend.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "src/cuda/complex.hpp"
#include "src/scalar.hpp"

namespace shoal {

using cuda::Complex;

/// Calls `function` with a value of the type that kernels use for `dtype`. A bool is a uint8 that
/// holds 0 or 1.
template <class Function>
constexpr decltype(auto) with_kernel_type(DType dtype, const Function& function) {
  if (dtype == DType::float32) return function(float{});
  if (dtype == DType::float64) return function(double{});
  if (dtype == DType::int8) return function(std::int8_t{});
  if (dtype == DType::int32) return function(std::int32_t{});
  if (dtype == DType::int64) return function(std::int64_t{});
  if (dtype == DType::complex64) return function(Complex<float>{});
  if (dtype == DType::complex128) return function(Complex<double>{});
  return function(std::uint8_t{});
}

/// std::bit_cast, which device code does not have.
template <class To, class From>
SHOAL_HOST_DEVICE To bits_as(const From& from) {
  static_assert(sizeof(To) <= sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

/// As NumPy's astype. Where that is undefined, floats saturate and NaN becomes 0.
template <class To, class From>
constexpr To convert(From value) {
  if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return {static_cast<Real<To>>(value.re), static_cast<Real<To>>(value.im)};
  } else if constexpr (kIsComplex<To>) {
    return {static_cast<Real<To>>(value), 0};
  } else if constexpr (kIsComplex<From>) {
    return convert<To>(value.re);
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    constexpr auto kLowest = static_cast<From>(Limits::min());
    constexpr From kBeyond = static_cast<From>(std::uint64_t{1} << Limits::digits);
    const From bounded = value < kLowest ? kLowest : value;
    const auto truncated = static_cast<To>(value < kBeyond ? bounded : 0);
    return value >= kBeyond ? Limits::max() : truncated;
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
  }
}

template <class T>
constexpr std::uint8_t is_nonzero(T value) {
  return value == T(0) ? 0 : 1;
}

/// From a value to a bounded number of steps of `scale`.
template <class R>
struct Rounding {
  R scale;
  R lowest;
  R highest;

  /// Modulo 2^32 or 2^64.
  [[nodiscard]] SHOAL_HOST_DEVICE auto steps_of(R value) const {
    using Bits = std::conditional_t<sizeof(R) == 4, std::uint32_t, std::uint64_t>;
    const R no_fraction = R(1.5) / kEpsilon<R>;  // Adding this leaves an integer in the low bits.
    R steps = value / scale;
    steps = std::isnan(steps) ? 0 : steps;
    steps = steps > lowest ? steps : lowest;
    steps = steps < highest ? steps : highest;
    return bits_as<Bits>(steps + no_fraction) - bits_as<Bits>(no_fraction);
  }
};

/// The integer q stands for (q - zero_point) * scale. A scale of 0 means no quantisation.
struct Quantizer {
  double scale = 0;
  std::int32_t zero_point = 0;

  [[nodiscard]] constexpr bool is_used() const { return scale != 0; }

  template <class R, class Q>
  [[nodiscard]] constexpr R dequantize(Q value) const {
    return static_cast<R>(value - zero_point) * static_cast<R>(scale);
  }

  template <class Q, class R>
  [[nodiscard]] constexpr Rounding<R> rounding() const {
    return {static_cast<R>(scale), static_cast<R>(std::numeric_limits<Q>::min() - zero_point),
            static_cast<R>(std::numeric_limits<Q>::max() - zero_point)};
  }

  /// Ties go to even, values saturate, and NaN becomes the zero point.
  template <class Q, class R>
  [[nodiscard]] SHOAL_HOST_DEVICE Q quantize(R value) const {
    return static_cast<Q>(rounding<Q, R>().steps_of(value) + zero_point);
  }
};

/// Element i is start + i * step.
template <class T>
struct Sequence {
  T start;
  T step;

  [[nodiscard]] constexpr T at(Index i) const {
    if constexpr (std::is_integral_v<T>) {  // The product may wrap where the sum does not.
      return static_cast<T>(start + static_cast<std::uint64_t>(i) * step);
    } else {
      return start + static_cast<T>(i) * step;
    }
  }
};

}  // namespace shoal
