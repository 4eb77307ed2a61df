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
struct Attempt {
  T value;
  bool holds;
};

/// Unlike && and ||, these never become branches.
constexpr bool all_of(std::same_as<bool> auto... conditions) { return (conditions & ...); }
constexpr bool any_of(std::same_as<bool> auto... conditions) { return (conditions | ...); }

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
inline constexpr bool kIsWide = sizeof(T) == sizeof(double);
template <class T>
using Bits = std::conditional_t<kIsWide<T>, std::uint64_t, std::uint32_t>;
template <class T>
inline constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;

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
  constexpr T kNoFraction = T(1.5) / kEpsilon<T>;  // Adding this leaves an integer in the low bits.
  const T shifted = std::fma(t.high, std::numbers::log2e_v<T>, kNoFraction);
  const T n = shifted - kNoFraction;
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
  const T value = std::copysign(vanishes ? 0 : size, is_odd ? base : 1);
  Attempt cubed = cube(base);
  const T multiplied = exponent == 2 ? arithmetic::power(base, T(2)) : cubed.value;
  return {any_of(exponent == 2, exponent == 3) ? multiplied : value,
          any_of(is_plain_power(is_whole ? std::fabs(base) : base, exponent, log), vanishes,
                 exponent == 2, all_of(exponent == 3, cubed.holds))};
}

template <std::integral T>
inline Attempt<T> power(T base, T exponent) {
  constexpr int kBits = 4;
  T result = 1;
#pragma GCC unroll 4
  for (int bit = 0; bit < kBits; ++bit, base = arithmetic::times(base, base)) {
    const auto mask = static_cast<T>(-(exponent >> bit & 1));
    result = arithmetic::times(result, static_cast<T>((base & mask) | (1 & ~mask)));
  }
  return {result, arithmetic::wrapping(exponent) < 1U << kBits};
}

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

/// A quotient of integers that a float holds exactly never rounds to the next integer.
template <std::integral T>
inline Attempt<arithmetic::Division<T>> divide_whole(T a, T b) {
  using Float = std::conditional_t<sizeof(T) == 1, float, double>;
  using Whole = std::conditional_t<sizeof(T) == 1, std::int32_t, T>;
  // Of 32 bits, only the lowest value divided by -1 would not fit.
  constexpr auto kLargest = static_cast<T>(sizeof(T) == 8 ? std::int64_t{1} << kFractionBits<double>
                                                          : std::numeric_limits<T>::max());
  const bool holds = all_of(b != 0, a <= kLargest, a >= -kLargest);
  const auto mask = static_cast<T>(-static_cast<T>(holds));
  const Float ratio = static_cast<Float>(a & mask) / static_cast<Float>(b | (1 & ~mask));
  const auto whole = static_cast<T>(static_cast<Whole>(ratio));
  return {arithmetic::from_quotient(a, b, whole), holds};
}

/// Divides many integers by one, with a multiplication each. Half a unit added to the dividend
/// keeps the quotient further from every integer than its rounding error.
template <std::integral T>
class Divisor {
 public:
  /// 0 has no inverse, and the lowest value divided by -1 would not fit.
  static constexpr bool can_be(T b) { return b > 0 || static_cast<std::int64_t>(b) < -1; }

  explicit Divisor(T b) : b_(b), inverse_(1 / static_cast<Float>(b)) {}

  static constexpr bool takes(T a) {
    constexpr std::int64_t kLargest = std::int64_t{1} << 49;
    return sizeof(T) < 8 || all_of(a <= kLargest, a >= -kLargest);
  }

  [[nodiscard]] arithmetic::Division<T> divide(T a) const {
    using arithmetic::wrapping;
    const Float ratio = std::fma(static_cast<Float>(a), inverse_, std::fabs(inverse_) / 2);
    // Without the addition, GCC joins the rounding and the cast into a step that is only scalar.
    const auto floor = static_cast<T>(static_cast<Whole>(std::floor(ratio) + 0));
    const auto rest = static_cast<T>(wrapping(a) - wrapping(arithmetic::times(floor, b_)));
    const bool overshot = all_of(rest != 0, (a > 0) != (b_ > 0));
    return {floor, rest, static_cast<T>(rest - (overshot ? b_ : 0))};
  }

 private:
  using Float = std::conditional_t<sizeof(T) == 1, float, double>;
  using Whole = std::conditional_t<sizeof(T) == 1, std::int32_t, T>;

  T b_;
  Float inverse_;
};

template <Function F, class T>
constexpr T part_of(const arithmetic::Division<T>& division) {
  if constexpr (F == Function::floor_divide) return division.floor;
  return F == Function::remainder ? division.remainder : division.fmod;
}

template <Function F, class T>
inline Attempt<T> attempt(T a, T b) {
  if constexpr (F == Function::pow) {
    return power(a, b);
  } else if constexpr (F == Function::atan2) {
    return angle(a, b);
  } else {
    auto [division, holds] = divide_whole(a, b);
    return {part_of<F>(division), holds};
  }
}

}  // namespace shoal::shortcut
