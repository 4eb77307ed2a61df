#pragma once

// The arithmetic of each elementwise op, for the kernels of every backend. The cheap ones are
// written without branches, so that the CPU's loops vectorise.

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "src/elementwise/complex_arithmetic.hpp"
#include "src/elementwise/conversion.hpp"

namespace shoal {

/// What kernels compute. The other ops are one of these, on swapped or converted operands.
enum class Function : std::uint8_t {
  first,
  add,
  subtract,
  multiply,
  divide,
  minimum,
  maximum,
  squared_difference,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  // These are costly.
  pow,
  floor_divide,
  remainder,
  fmod,
  atan2,
  // These give a bool.
  equal,
  not_equal,
  less,
  less_equal,
};

inline constexpr int kFunctions = static_cast<int>(Function::less_equal) + 1;

constexpr bool is_comparison(Function function) { return function >= Function::equal; }
constexpr bool is_costly(Function function) {
  return function >= Function::pow && function <= Function::atan2;
}

template <class T>
constexpr bool is_defined(Function function) {
  using enum Function;
  if (function == divide) return !std::is_integral_v<T>;
  if (function == atan2) return std::is_floating_point_v<T>;
  if (function >= bitwise_and && function <= bitwise_xor) return std::is_integral_v<T>;
  return !kIsComplex<T> || function <= multiply || function == squared_difference ||
         function == pow || function == equal || function == not_equal;
}

namespace arithmetic {

/// Integers as unsigned ones, whose overflow wraps.
template <class T>
constexpr auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

template <class T>
constexpr T times(T a, T b) {
  return static_cast<T>(wrapping(a) * wrapping(b));
}

/// NaN wins, and -0 is less than +0, so that the order of the operands never matters.
template <bool Greatest, class T>
SHOAL_HOST_DEVICE T extreme(T a, T b) {
  const T plain = (Greatest ? a > b : a < b) ? a : b;
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    const Bits x = bits_as<Bits>(a);
    const Bits y = bits_as<Bits>(b);
    const T tied = a == b ? bits_as<T>(Greatest ? x & y : x | y) : plain;
    return std::isnan(a) ? a : tied;
  } else {
    return plain;
  }
}

/// A negative power is truncated, so it is 0 unless the base is 1 or -1.
template <std::integral T>
constexpr T power(T base, T exponent) {
  if constexpr (std::is_signed_v<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
  }
  T result = 1;
  for (auto bits = wrapping(exponent); bits != 0; bits >>= 1, base = times(base, base)) {
    if ((bits & 1) != 0) result = times(result, base);
  }
  return result;
}

/// Squares and square roots are correctly rounded. That of -0 is +0, and that of -inf is +inf.
template <std::floating_point T>
SHOAL_HOST_DEVICE T power(T base, T exponent) {
  if (exponent == 2) return base * base;
  if (exponent == T(0.5)) {
    return base == -std::numeric_limits<T>::infinity() ? -base : std::sqrt(base) + 0;
  }
  return std::pow(base, exponent);
}

template <class T>
struct Division {
  T floor;
  /// With the sign of the divisor, and of the dividend.
  T remainder;
  T fmod;
};

/// As in NumPy, division by zero gives zeros, and the lowest value divided by -1 wraps.
template <std::integral T>
constexpr Division<T> divide_whole(T a, T b) {
  if (b == 0) return {0, 0, 0};
  if constexpr (std::is_signed_v<T>) {
    if (b == -1) return {times(a, b), 0, 0};
  }
  const auto rest = static_cast<T>(a % b);
  const bool overshot = (rest != 0) & ((rest > 0) != (b > 0));
  return {static_cast<T>(a / b - overshot), static_cast<T>(rest + (overshot ? b : 0)), rest};
}

/// The quotient comes from the exact remainder: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10.
template <std::floating_point T>
SHOAL_HOST_DEVICE Division<T> from_fmod(T a, T b, T rest) {
  const bool overshot = (rest != 0) & ((rest < 0) != (b < 0));
  const T nearly_whole = (a - rest) / b - (overshot ? T(1) : T(0));
  const T below = std::floor(nearly_whole);
  const T whole = below + (nearly_whole - below > T(0.5) ? T(1) : T(0));
  return {std::copysign(whole, a / b), std::copysign(rest + (overshot ? b : T(0)), b), rest};
}

template <std::floating_point T>
SHOAL_HOST_DEVICE Division<T> divide_whole(T a, T b) {
  const T rest = std::fmod(a, b);
  return b == 0 ? Division<T>{a / b, rest, rest} : from_fmod(a, b, rest);
}

}  // namespace arithmetic

template <Function F, class T>
using ResultOf = std::conditional_t<is_comparison(F), std::uint8_t, T>;

template <Function F, class T>
SHOAL_HOST_DEVICE inline ResultOf<F, T> evaluate(T a, [[maybe_unused]] T b) {
  using namespace arithmetic;
  if constexpr (F == Function::first) return a;
  if constexpr (F == Function::add) return static_cast<T>(wrapping(a) + wrapping(b));
  if constexpr (F == Function::subtract) return static_cast<T>(wrapping(a) - wrapping(b));
  if constexpr (F == Function::multiply) return times(a, b);
  if constexpr (F == Function::divide) return over(a, b);
  if constexpr (F == Function::minimum) return extreme<false>(a, b);
  if constexpr (F == Function::maximum) return extreme<true>(a, b);
  if constexpr (F == Function::squared_difference) {
    const T difference = evaluate<Function::subtract>(a, b);
    return times(difference, difference);
  }
  if constexpr (F == Function::bitwise_and) return a & b;
  if constexpr (F == Function::bitwise_or) return a | b;
  if constexpr (F == Function::bitwise_xor) return a ^ b;
  if constexpr (F == Function::pow) return power(a, b);
  if constexpr (F == Function::floor_divide) return divide_whole(a, b).floor;
  if constexpr (F == Function::remainder) return divide_whole(a, b).remainder;
  if constexpr (F == Function::fmod) return divide_whole(a, b).fmod;
  if constexpr (F == Function::atan2) return std::atan2(a, b);
  if constexpr (F == Function::equal) return a == b;
  if constexpr (F == Function::not_equal) return !(a == b);
  if constexpr (F == Function::less) return a < b;
  if constexpr (F == Function::less_equal) return a <= b;
}

/// NaN stays. Complex values are refused before they get here.
template <class T>
constexpr T relu(T value) {
  if constexpr (kIsComplex<T>) {
    return value;
  } else {
    return value <= 0 ? 0 : value;
  }
}

/// Calls body(constant), where decltype(constant)::value is `function`, if that is defined for T.
template <class T, int Candidate = 0, class Body>
constexpr void with_function(Function function, const Body& body) {
  if constexpr (Candidate < kFunctions) {
    constexpr auto kFunction = static_cast<Function>(Candidate);
    if (function != kFunction) {
      with_function<T, Candidate + 1>(function, body);
    } else if constexpr (is_defined<T>(kFunction)) {
      body(std::integral_constant<Function, kFunction>());
    }
  }
}

}  // namespace shoal
