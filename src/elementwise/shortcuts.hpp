#pragma once

// Routes to the costly ops that have no branches, tables or library calls, so that they vectorise.
// Each holds for ordinary operands only, and leaves the others to evaluate().

#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <numbers>

#include "src/elementwise/arithmetic.hpp"

namespace shoal::shortcut {

template <class T>
inline constexpr bool kIsWide = sizeof(T) == sizeof(double);
template <class T>
using Bits = std::conditional_t<kIsWide<T>, std::uint64_t, std::uint32_t>;

template <class T>
struct Attempt {
  T value;
  bool holds;
};

/// Unlike && and ||, these never become branches.
constexpr bool all_of(std::same_as<bool> auto... conditions) { return (conditions & ...); }
constexpr bool any_of(std::same_as<bool> auto... conditions) { return (conditions | ...); }

/// Nor does this. Given a branch, compilers move the arithmetic into it and then cannot vectorise.
template <std::floating_point T>
constexpr T either(bool condition, T chosen, T otherwise) {
  const auto mask = -static_cast<Bits<T>>(condition);
  return std::bit_cast<T>((std::bit_cast<Bits<T>>(chosen) & mask) |
                          (std::bit_cast<Bits<T>>(otherwise) & ~mask));
}

/// An unevaluated sum, with twice the precision of T.
template <class T>
struct Pair {
  T high;
  T low;
};

/// Exact if `large` is zero, or its exponent is no less than that of `small`.
template <class T>
constexpr Pair<T> exact_sum(T large, T small) {
  const T sum = large + small;
  return {sum, large - sum + small};
}

template <class T>
inline Pair<T> exact_product(T a, T b) {
  const T product = a * b;
  return {product, std::fma(a, b, -product)};
}

template <class T>
inline Pair<T> quotient(Pair<T> above, Pair<T> below) {
  const T inverse = 1 / below.high;
  const T high = above.high * inverse;
  const T rest = std::fma(-high, below.high, above.high);
  return {high, (std::fma(-high, below.low, rest) + above.low) * inverse};
}

/// The sum of Coefficient(n) x^(n - First) for n in [First, Last]. Taking two terms at a time
/// halves the chain of dependent steps.
template <double (*Coefficient)(int), int First, int Last, class T>
inline T series(T x) {
  constexpr auto kFirst = static_cast<T>(Coefficient(First));
  if constexpr (First == Last) {
    return kFirst;
  } else {
    constexpr auto kSecond = static_cast<T>(Coefficient(First + 1));
    const T both = std::fma(kSecond, x, kFirst);
    if constexpr (First + 1 == Last) {
      return both;
    } else {
      return std::fma(series<Coefficient, First + 2, Last>(x), x * x, both);
    }
  }
}

constexpr double over_odd(int n) { return 1.0 / (2 * n + 1); }
constexpr double over_factorial(int n) { return n == 0 ? 1 : over_factorial(n - 1) / n; }

template <class T>
inline constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;

/// Adding this leaves an integer in the low bits.
template <class T>
inline constexpr T kNoFraction = T(1.5) / kEpsilon<T>;

template <class T>
constexpr Pair<T> constant(double high, double low) {
  return {static_cast<T>(high), static_cast<T>(high - static_cast<T>(high) + low)};
}

template <class T>
inline constexpr Pair<T> kLn2 = constant<T>(std::numbers::ln2, 0x1.abc9e3b39803fp-56);

/// Of a positive normal number, with a dozen bits more than T has. With x = 2^k m, it is
/// k ln 2 + 2 (s + s^3 / 3 + s^5 / 5 + ...), where s = (m - 1) / (m + 1).
template <class T>
inline Pair<T> logarithm(T x) {
  constexpr Pair<T> kThird = constant<T>(1.0 / 3, 0x1p-54 / 3);
  constexpr auto kLowest = std::bit_cast<Bits<T>>(std::numbers::sqrt2_v<T> / 2);
  constexpr T kIntegers = 1 / kEpsilon<T>;  // From here on, the lowest bits count ones.
  const Bits<T> bits = std::bit_cast<Bits<T>>(x) + (std::bit_cast<Bits<T>>(T(1)) - kLowest);
  const T k = std::bit_cast<T>(bits >> kFractionBits<T> | std::bit_cast<Bits<T>>(kIntegers)) -
              (kIntegers + (std::numeric_limits<T>::max_exponent - 1));
  const auto m = std::bit_cast<T>(bits % (Bits<T>{1} << kFractionBits<T>)+kLowest);
  Pair s = quotient({m - 1, -T(0)}, exact_sum(T(1), m));
  Pair square = exact_product(s.high, s.high);
  Pair cube = exact_product(square.high, s.high);
  // What multiplies s^3, and then that product.
  Pair factor =
      exact_sum(kThird.high, square.high * series<over_odd, 2, (kIsWide<T> ? 12 : 5)>(square.high));
  Pair terms = exact_product(cube.high, factor.high);
  T low = std::fma(cube.high, factor.low + kThird.low, terms.low);
  low = std::fma(std::fma(square.low, s.high, cube.low), factor.high, low);
  low = std::fma(s.low, std::fma(square.high, square.high, square.high), low + s.low);
  Pair half = exact_sum(s.high, terms.high);
  Pair twos = exact_product(k, kLn2<T>.high);
  Pair whole = exact_sum(twos.high, half.high + half.high);
  return {whole.high,
          std::fma(low + half.low, T(2), std::fma(k, kLn2<T>.low, twos.low + whole.low))};
}

/// For a result that is normal. With t = n ln 2 + r, it is 2^n (1 + r + r^2 / 2! + ...).
template <class T>
inline T exponential(Pair<T> t) {
  const T shifted = std::fma(t.high, std::numbers::log2e_v<T>, kNoFraction<T>);
  const T n = shifted - kNoFraction<T>;
  const T r = std::fma(-n, kLn2<T>.high, t.high);
  const T r_low = std::fma(-n, kLn2<T>.low, t.low);
  Pair first = exact_sum(T(1), r);
  const T rest = std::fma(r * r, series<over_factorial, 2, (kIsWide<T> ? 13 : 7)>(r), first.low);
  const T near_one = first.high + std::fma(first.high + rest, r_low, rest);
  return std::bit_cast<T>(std::bit_cast<Bits<T>>(near_one) +
                          (std::bit_cast<Bits<T>>(shifted) << kFractionBits<T>));
}

// A power of floats takes three steps, of which positive bases need two. It is within one unit in
// the last place, and exact if T can hold it.

template <class T>
inline Pair<T> log_of_power(T base, T exponent) {
  Pair log = logarithm(std::fabs(base));
  Pair t = exact_product(log.high, exponent);
  return {t.high, std::fma(log.low, exponent, t.low)};
}

/// Only the last step rounds by more than a trace, unless the base is extreme.
template <class T>
inline Attempt<T> cube(T base) {
  constexpr auto kLimit = static_cast<T>(kIsWide<T> ? 0x1p300 : 0x1p32);
  Pair square = exact_product(base, base);
  return {std::fma(square.high, base, square.low * base),
          all_of(std::fabs(base) < kLimit, any_of(std::fabs(base) > 1 / kLimit, base == 0))};
}

/// Squares and square roots are left to the definition, which rounds them correctly, and cubes to
/// cube().
template <class T>
inline bool is_plain_power(T base, T exponent, T log) {
  using Limits = std::numeric_limits<T>;
  return all_of(base >= Limits::min(), base <= Limits::max(), exponent != 2, exponent != T(0.5),
                exponent != 3, std::fabs(log) < (1 - Limits::min_exponent) * kLn2<T>.high - 1);
}

template <class T>
inline Attempt<T> positive_power(T base, T exponent, Pair<T> log) {
  return {exponential(log), is_plain_power(base, exponent, log.high)};
}

/// Amends the `size` that positive_power() gave, for bases that are negative or zero, and for
/// squares and cubes.
template <class T>
inline Attempt<T> signed_power(T base, T exponent, T log, T size) {
  const bool is_whole = std::trunc(exponent) == exponent;
  const bool is_odd = all_of(is_whole, 2 * std::trunc(exponent / 2) != exponent);
  const bool vanishes = all_of(base == 0, exponent > 0);
  constexpr T kMax = std::numeric_limits<T>::max();
  const bool is_unreal = all_of(base < 0, base >= -kMax, !is_whole, !std::isnan(exponent));
  const T real = std::copysign(either(vanishes, T(0), size), either(is_odd, base, T(1)));
  const T value = either(is_unreal, -std::numeric_limits<T>::quiet_NaN(), real);
  Attempt cubed = cube(base);
  return {either(exponent == 2, base * base, either(exponent == 3, cubed.value, value)),
          any_of(is_plain_power(either(is_whole, std::fabs(base), base), exponent, log), vanishes,
                 is_unreal, exponent == 2, all_of(exponent == 3, cubed.holds))};
}

/// A power of integers on its way, which is `product` times `base` to the power of `bits`.
template <std::integral T>
struct WholePower {
  /// Of a negative exponent only the parity counts, since bases other than 1 and -1 give 0.
  static WholePower start(T base, T exponent) {
    if constexpr (std::is_signed_v<T>) {
      const bool vanishes = all_of(exponent < 0, base != 1, base != -1);
      return {static_cast<T>(!vanishes), base,
              exponent < 0 ? static_cast<T>(exponent & 1) : exponent};
    } else {
      return {1, base, exponent};
    }
  }

  /// Takes in the lowest bit.
  [[nodiscard]] WholePower next() const {
    const auto mask = static_cast<T>(-(bits & 1));
    return {arithmetic::times(product, static_cast<T>((base & mask) | (1 & ~mask))),
            arithmetic::times(base, base), static_cast<T>(arithmetic::wrapping(bits) >> 1)};
  }

  T product;
  T base;
  T bits;
};

/// A multiple of pi / 4, plus or minus t - t^3 / 3 + t^5 / 5 - ..., where |t| <= tan(pi / 8).
/// Within one unit in the last place.
template <std::floating_point T>
inline Attempt<T> angle(T y, T x) {
  // Its high part has zeros enough at the end to be tripled exactly.
  constexpr Pair<T> kQuarterPi =
      kIsWide<T> ? constant<T>(std::numbers::pi / 4, 0x1.1a62633145c07p-55)
                 : constant<T>(0x1.921fbp-1, std::numbers::pi / 4 - 0x1.921fbp-1);
  const T across = std::fabs(x);
  const T up = std::fabs(y);
  const bool is_steep = up > across;
  const T small = is_steep ? across : up;
  const T large = is_steep ? up : across;
  const T turn = small > (std::numbers::sqrt2_v<T> - 1) * large ? 1 : 0;
  Pair t = quotient(exact_sum(-turn * large, small), exact_sum(large, turn * small));
  const T square = -t.high * t.high;
  const T terms = series<over_odd, 1, (kIsWide<T> ? 20 : 8)>(square);
  const T rest = std::fma(square, std::fma(t.high, terms, t.low), t.low);
  // Each reflection, in the diagonal and in the vertical, reverses the sense.
  const T side = std::copysign(T(1), x);
  const T sense = std::copysign(T(1), across - up) * side;
  const T eighths = std::fma(sense, turn, 2 - side - sense);
  Pair sum = exact_sum(eighths * kQuarterPi.high, sense * t.high);
  const T size = sum.high + std::fma(sense, rest, std::fma(eighths, kQuarterPi.low, sum.low));
  // Within these, nothing above overflows or loses bits to underflow.
  constexpr auto kLimit = static_cast<T>(kIsWide<T> ? 0x1p480 : 0x1p50);
  return {std::copysign(size, y),
          all_of(large < kLimit, large > 1 / kLimit, any_of(small > 1 / kLimit, small == 0))};
}

/// A rounded quotient is at most one too large, and one fused step then gives the exact remainder.
template <std::floating_point T>
inline Attempt<arithmetic::Division<T>> divide_whole(T a, T b) {
  const T divisor = std::fabs(b);
  const T times = std::trunc(std::fabs(a) / divisor);
  const T rest = std::fma(-times, divisor, std::fabs(a));
  const T fmod = std::copysign(rest < 0 ? rest + divisor : rest, a);
  return {arithmetic::from_fmod(a, b, fmod),
          all_of(times < 1 / kEpsilon<T>, divisor <= std::numeric_limits<T>::max())};
}

/// Integers are divided as floats that hold them exactly. They convert by their bits, since AVX2
/// can neither convert nor multiply those of 64 bits.
template <std::integral T>
struct AsFloats {
  using Float = std::conditional_t<sizeof(T) == 1, float, double>;
  static constexpr auto kOrigin = std::bit_cast<Bits<Float>>(kNoFraction<Float>);

  static constexpr bool fits(T value) {
    constexpr std::uint64_t kLimit = std::uint64_t{1} << 50;
    return sizeof(T) < 8 || (static_cast<std::uint64_t>(value) + kLimit) / (2 * kLimit) == 0;
  }

  static Float from(T value) {
    if constexpr (sizeof(T) < 8) return value;
    return std::bit_cast<Float>(static_cast<Bits<Float>>(kOrigin + value)) - kNoFraction<Float>;
  }

  /// The lowest value divided by -1 wraps here.
  static T back(Float whole) {
    return static_cast<T>(std::bit_cast<Bits<Float>>(whole + kNoFraction<Float>) - kOrigin);
  }

  /// `ratio` rounds to the same integer as a / b, in the direction that F needs.
  template <Function F>
  static T result(Float a, Float b, Float ratio) {
    const Float whole = F == Function::fmod ? std::trunc(ratio) : std::floor(ratio);
    return back(F == Function::floor_divide ? whole : std::fma(-whole, b, a));
  }
};

/// A quotient of such floats never rounds to the next integer. Division by 0 becomes 0 / 1.
template <Function F, std::integral T>
inline Attempt<T> divide_integers(T a, T b) {
  using Floats = AsFloats<T>;
  const auto by_zero = static_cast<T>(-static_cast<T>(b == 0));
  const auto above = Floats::from(static_cast<T>(a & ~by_zero));
  const auto below = Floats::from(static_cast<T>(b - by_zero));
  return {Floats::template result<F>(above, below, above / below),
          all_of(Floats::fits(a), Floats::fits(b))};
}

/// Divides many integers by one, with a multiplication each. Half a unit added to the dividend
/// keeps the quotient further from every integer than its rounding error.
template <Function F, std::integral T, class Float>
inline T divide_by_inverse(T a, Float b, Float inverse) {
  const Float above = AsFloats<T>::from(a);
  const Float half = std::copysign(Float(0.5), F == Function::fmod ? above : b);
  return AsFloats<T>::template result<F>(above, b, (above + half) * inverse);
}

/// For all but powers, which take several passes.
template <Function F, class T>
inline Attempt<T> attempt(T a, T b) {
  if constexpr (F == Function::atan2) {
    return angle(a, b);
  } else if constexpr (std::is_integral_v<T>) {
    return divide_integers<F>(a, b);
  } else {
    auto [division, holds] = divide_whole(a, b);
    if constexpr (F == Function::floor_divide) return {division.floor, holds};
    return {F == Function::remainder ? division.remainder : division.fmod, holds};
  }
}

}  // namespace shoal::shortcut
