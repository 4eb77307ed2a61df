// Powers, angles and remainders over the whole range of their operands.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "tests/support/device.hpp"
#include "tests/tensor/binary_reference.hpp"

namespace shoal::test {
namespace {

using enum BinaryOp;
using Operands = std::array<Wide, 2>;

class Numerics : public TensorTest {
 protected:
  Wide whole(Index lowest, Index highest) { return static_cast<Wide>(between(lowest, highest)); }
  /// In [-1, 1].
  Wide fraction() { return std::ldexp(whole(-(Index{1} << 60), Index{1} << 60), -60); }
  Wide scattered(Index most) {
    return std::ldexp(fraction(), static_cast<int>(between(-most, most)));
  }
  static int most_exponent(DType dtype) { return std::ilogb(range_of(dtype).second); }

  void check(BinaryOp op, DType dtype, Wide epsilons, const std::function<Operands()>& draw,
             Index count = is_simulated() ? 500 : 5001) {
    Values a;
    Values b;
    Values expected;
    for (Index i = 0; i < count; ++i) {
      const Operands operands = draw();
      a.push_back(stored_as(dtype, operands[0]));
      b.push_back(stored_as(dtype, operands[1]));
      expected.push_back(reference(op, dtype, a.back(), b.back()));
    }
    const Held x = packed(dtype, {count}, a);
    const bool is_one_number = std::ranges::count(b, b[0]) == count && !is_floating(dtype);
    binary(ctx(), op, x, is_one_number ? packed(dtype, {1}, {b[0]}) : packed(dtype, {count}, b), x);
    const Wide relative = epsilons > 0 ? epsilons * epsilon(dtype) : 0;
    EXPECT_TRUE(
        match(x.values(), expected, relative, epsilons > 0 ? relative * smallest(dtype) : 0))
        << binary_op(op).name << ' ' << name_of(dtype);
  }

  /// CUDA's functions promise less than the CPU's.
  static Wide last_place() { return tests_cuda() ? 4 : 1; }
};
SHOAL_TEST_ON_EVERY_CONTEXT(Numerics);

TEST_P(Numerics, PowersAreRightToTheLastPlace) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    // Results of any size, from bases near 1 too, where the logarithm's error is magnified most.
    check(pow, dtype, last_place(), [&]() -> Operands {
      const Wide base = one_in(2) ? 1 + fraction() / 2 : std::abs(scattered(most_exponent(dtype)));
      return {base, fraction() * (most_exponent(dtype) + 60) / std::log2(base)};
    });
    // The series converges most slowly near the square root of 2.
    check(pow, dtype, last_place(), [&]() -> Operands {
      return {1.41 + fraction() / 100, most_exponent(dtype) * (1.9 + fraction() / 20)};
    });
    check(pow, dtype, last_place(), [&]() -> Operands {
      return {one_in(9) ? 0 * fraction() : scattered(3), whole(-18, 18) / 2};
    });
  }
}

TEST_P(Numerics, SquaresRootsAndWholePowersAreExact) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const Wide exponent : {2.0, 0.5}) {
      check(pow, dtype, 0, [&]() -> Operands {
        const Wide root = whole(1, 60);
        return {one_in(4) ? any_of(std::array<Wide, 5>{-0.0, -4, kInfinity, -kInfinity, kNaN})
                          : root * root,
                exponent};
      });
    }
    if (tests_cuda()) continue;
    check(pow, dtype, 0, [&]() -> Operands { return {whole(-27, 27), whole(0, 5)}; });
    check(pow, dtype, 0, [&]() -> Operands { return {2, whole(-140, 140)}; });
  }
}

TEST_P(Numerics, CubesAreTheSameBesideAnyExponent) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const int most : {3, most_exponent(dtype) / 2}) {
      check(pow, dtype, last_place(), [&]() -> Operands { return {scattered(most), 3}; });
    }
    constexpr Index kCount = 500;
    Values bases{-0.0L};
    while (bases.size() < kCount) bases.push_back(stored_as(dtype, scattered(3)));
    Values exponents(kCount, 3);
    const Held alone = packed(dtype, {kCount}, bases);
    binary(ctx(), pow, alone, packed(dtype, {kCount}, exponents), alone);
    Values expected = alone.values();
    for (Index i = 1; i < kCount; i += 7) {
      exponents[i] = 0;
      expected[i] = 1;
    }
    const Held mixed = packed(dtype, {kCount}, bases);
    binary(ctx(), pow, mixed, packed(dtype, {kCount}, exponents), mixed);
    EXPECT_TRUE(match(mixed.values(), expected)) << name_of(dtype);
  }
}

TEST_P(Numerics, DivisionByOneIntegerIsExact) {
  for (const BinaryOp op : {fmod, remainder, floor_divide}) {
    for (const DType dtype : {DType::int8, DType::uint8, DType::int32, DType::int64}) {
      const Wide lowest = range_of(dtype).first;
      const Wide highest = range_of(dtype).second;
      for (const Wide b :
           {-49.0L, -1.0L, 0.0L, 1.0L, 3.0L, std::min(highest, 0x1p50L - 1), lowest, highest}) {
        // Wider values of int64 leave the quick route.
        const Wide limit = std::min(highest, one_in(4) ? highest : 0x1p50L - 64);
        const auto draw = [&]() -> Operands {
          if (limit == highest && one_in(20)) return {one_in(2) ? lowest : highest, b};
          return {b * std::trunc(fraction() * limit / std::max(std::abs(b), 1.0L)) + whole(-1, 1),
                  b};
        };
        check(op, dtype, 0, draw, 301);
      }
    }
  }
}

TEST_P(Numerics, DivisionAroundTheWidestIntegersThatFloatsTake) {
  const auto draw = [&] { return any_of(std::array{-0x1p50L, 0.0L, 0x1p50L}) + whole(-2, 2); };
  for (const BinaryOp op : {fmod, remainder, floor_divide})
    check(op, DType::int64, 0, [&]() -> Operands { return {draw(), draw()}; }, 2000);
}

TEST_P(Numerics, EveryPairOfBytes) {
  for (const BinaryOp op : {pow, fmod, remainder, floor_divide}) {
    for (const DType dtype : {DType::int8, DType::uint8}) {
      // Stepping by an odd number reaches all pairs, with a new b each time.
      Index pair = 0;
      const auto draw = [&]() -> Operands {
        pair += 259;
        return {static_cast<Wide>(pair >> 8 & 255), static_cast<Wide>(pair & 255)};
      };
      check(op, dtype, 0, draw, is_simulated() ? 500 : 1 << 16);
    }
  }
}

TEST_P(Numerics, WideIntegersTakeAnyExponent) {
  for (const DType dtype : {DType::int32, DType::int64}) {
    for (const int most : {2, 7, most_exponent(dtype)}) {
      const auto draw = [&]() -> Operands { return {whole(-9, 9), std::round(scattered(most))}; };
      check(pow, dtype, 0, draw, 600);
    }
  }
}

TEST_P(Numerics, AnglesAreRightToTheLastPlace) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const int most : {0, 30, most_exponent(dtype)}) {
      check(atan2, dtype, last_place(), [&]() -> Operands {
        return {one_in(20) ? 0 * fraction() : scattered(most),
                one_in(20) ? 0 * fraction() : scattered(most)};
      });
    }
  }
}

TEST_P(Numerics, RemaindersAreExactBesideWholeQuotients) {
  for (const BinaryOp op : {fmod, remainder, floor_divide}) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      if (op == floor_divide && dtype == DType::float64) continue;  // Wide would round it too.
      check(op, dtype, op == remainder ? 1 : 0, [&]() -> Operands {
        const Wide b = stored_as(dtype, scattered(most_exponent(dtype) + 10)).real();
        return {b * std::round(scattered(op == floor_divide ? 20 : 60)), b};
      });
    }
    for (const DType dtype : {DType::int8, DType::uint8, DType::int32, DType::int64}) {
      check(op, dtype, 0, [&]() -> Operands {
        const Index most = most_exponent(dtype);
        const Wide b = std::round(scattered(most));
        return {b * std::round(std::ldexp(fraction(), static_cast<int>(between(0, most))) /
                               (std::abs(b) + 1)) +
                    whole(-1, 1),
                b};
      });
    }
  }
}

}  // namespace
}  // namespace shoal::test
