#pragma once

// The arithmetic of each reduction, for the kernels of every backend. An accumulator has a State of
// a few Parts. add() takes in one value, merge() another state, and finish() gives the result.
// States may also be combined part by part, as an all-reduce does, at the cost of one rounding.

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "src/elementwise/arithmetic.hpp"

namespace shoal {

enum class Statistic : std::uint8_t { sum, mean, min, max, norm };

/// Adds `value` to `high`, and the rounding error of that to `low` (Knuth's TwoSum).
constexpr void add_exactly(double& high, double& low, double value) {
  const double sum = high + value;
  const double taken = sum - high;
  low += (high - (sum - taken)) + (value - taken);
  high = sum;
}

/// `value` or zero, by a mask. Given a branch, compilers do the arithmetic that follows for both
/// outcomes, and the one that is not wanted underflows, which is slow.
SHOAL_HOST_DEVICE inline double only_if(bool condition, double value) {
  return bits_as<double>(bits_as<std::uint64_t>(value) & -static_cast<std::uint64_t>(condition));
}

/// `value` if `taken` is zero, and zero if that is `value`.
SHOAL_HOST_DEVICE inline double unless_taken(double taken, double value) {
  return bits_as<double>(bits_as<std::uint64_t>(value) ^ bits_as<std::uint64_t>(taken));
}

/// What a cast gives, which AVX2 has for one value at a time only. Each half of the integer is the
/// fraction of a double, and only their sum rounds.
SHOAL_HOST_DEVICE inline double nearest_double(std::int64_t value) {
  const auto bits = static_cast<std::uint64_t>(value);
  const auto high = bits_as<double>(bits >> 32 ^ bits_as<std::uint64_t>(0x1p84 + 0x1p63));
  const auto low = bits_as<double>((bits & 0xffffffff) | bits_as<std::uint64_t>(0x1p52));
  return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

template <class T, class P, int Parts, class R>
struct Accumulator {
  using Input = T;
  using Part = P;
  using Result = R;
  using State = std::array<P, Parts>;
  static constexpr int kParts = Parts;
  /// Of every part.
  static constexpr P kInitial = 0;

  static constexpr void merge(State& state, const State& other) {
    if constexpr (Parts == 1) {
      state[0] = static_cast<P>(arithmetic::wrapping(state[0]) + arithmetic::wrapping(other[0]));
    } else {
      add_exactly(state[0], state[1], other[0]);
      for (int i = 1; i < Parts; ++i) state[i] += other[i];
    }
  }
};

template <class T>
struct IntegerSum : Accumulator<T, std::int64_t, 1, std::int64_t> {
  using State = typename IntegerSum::State;
  static constexpr void add(State& state, T value) { IntegerSum::merge(state, {value}); }
  static constexpr std::int64_t finish(const State& state, double) { return state[0]; }
};

/// The sum over a divisor, of values for which a double has bits and range to spare.
template <class T>
struct NarrowMean
    : Accumulator<T, double, 1, std::conditional_t<std::is_integral_v<T>, double, T>> {
  using State = typename NarrowMean::State;
  static constexpr void add(State& state, T value) { state[0] += value; }
  static constexpr double finish(const State& state, double divisor) { return state[0] / divisor; }
};

/// The same for 64-bit values. The parts are a sum, its rounding error, and the scaled sum of the
/// values so large that the first could overflow.
template <class T>
struct WideMean : Accumulator<T, double, 3, double> {
  using State = typename WideMean::State;
  static constexpr double kLarge = 0x1p960;
  static constexpr double kShrink = 0x1p-64;

  SHOAL_HOST_DEVICE static void add(State& state, T input) {
    if constexpr (std::is_integral_v<T>) {
      add_exactly(state[0], state[1], nearest_double(input));
    } else {
      const double value = input + 0;  // This keeps GCC from loading it again for each use.
      const double large = only_if(std::fabs(value) > kLarge, value);
      add_exactly(state[0], state[1], unless_taken(large, value));
      state[2] += large * kShrink;
    }
  }
  static constexpr double finish(const State& state, double divisor) {
    const bool is_large = state[2] != 0;
    return ((state[0] + state[1]) * (is_large ? kShrink : 1) + state[2]) / divisor *
           (is_large ? 1 / kShrink : 1);
  }
};

struct NarrowNorm : Accumulator<float, double, 1, float> {
  static constexpr void add(State& state, double value) { state[0] += value * value; }
  SHOAL_HOST_DEVICE static double finish(const State& state, double) { return std::sqrt(state[0]); }
};

/// After Blue: the squares of middling values with their rounding error, and the scaled squares of
/// large ones and of small ones.
struct WideNorm : Accumulator<double, double, 4, double> {
  static constexpr double kLarge = 0x1p480;
  static constexpr double kGrow = 0x1p600;
  static constexpr double kShrink = 1 / kGrow;
  static constexpr double kOutweighsSmall = 0x1p-800;

  SHOAL_HOST_DEVICE static void add(State& state, double value) {
    const double size = std::fabs(value);
    const double large = only_if(size > kLarge, size);
    const double small = only_if(size < 1 / kLarge, size);
    const double middling = unless_taken(large, unless_taken(small, size));
    add_exactly(state[0], state[1], middling * middling);
    state[2] += (large * kShrink) * (large * kShrink);
    state[3] += (small * kGrow) * (small * kGrow);
  }
  SHOAL_HOST_DEVICE static double finish(const State& state, double) {
    const double middling = state[0] + state[1];
    const bool is_large = state[2] != 0;
    const bool is_small = middling < kOutweighsSmall;
    const auto choose = [&](double if_large, double if_small, double otherwise) {
      return only_if(is_large, if_large) +
             only_if(!is_large, only_if(is_small, if_small) + only_if(!is_small, otherwise));
    };
    const double scale = choose(kShrink, kGrow, 1);
    return std::sqrt(middling * scale * scale + choose(state[2], state[3], 0)) *
           choose(kGrow, kShrink, 1);
  }
};

template <class T, bool Greatest>
struct Extreme : Accumulator<T, T, 1, T> {
  using State = typename Extreme::State;
  using Limits = std::numeric_limits<T>;
  static constexpr T kInitial =
      Limits::has_infinity ? static_cast<T>(Greatest ? -Limits::infinity() : Limits::infinity())
                           : (Greatest ? Limits::min() : Limits::max());

  SHOAL_HOST_DEVICE static void add(State& state, T value) {
    state[0] = arithmetic::extreme<Greatest>(state[0], value);
  }
  SHOAL_HOST_DEVICE static void merge(State& state, const State& other) { add(state, other[0]); }
  static constexpr T finish(const State& state, double) { return state[0]; }
};

/// Calls `body` with a value of the accumulator for a real dtype.
template <class Body>
void with_accumulator(Statistic statistic, DType dtype, const Body& body) {
  with_kernel_type(dtype, [&]<class T>(T) {
    if constexpr (!kIsComplex<T>) {
      if (statistic == Statistic::min) return body(Extreme<T, false>());
      if (statistic == Statistic::max) return body(Extreme<T, true>());
      if constexpr (std::is_integral_v<T>) {
        if (statistic == Statistic::sum) return body(IntegerSum<T>());
      } else if (statistic == Statistic::norm) {
        return body(std::conditional_t<sizeof(T) == 8, WideNorm, NarrowNorm>());
      }
      body(std::conditional_t<sizeof(T) == 8, WideMean<T>, NarrowMean<T>>());
    }
  });
}

}  // namespace shoal
