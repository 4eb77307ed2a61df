// Casts, quantisation, and tensors filled from a rule.

#include <algorithm>
#include <array>
#include <cmath>

#include "tests/tensor/binary_reference.hpp"

namespace shoal::test {
namespace {

using enum DType;
using Convert = TensorTest;
SHOAL_TEST_ON_EVERY_CONTEXT(Convert);

Value cast_value(Value value, DType from, DType to) {
  if (!is_floating(from) || is_floating(to) || to == boolean) return stored_as(to, value);
  const auto [lowest, highest] = range_of(to);
  return std::isnan(value.real()) ? 0 : std::clamp(std::trunc(value.real()), lowest, highest) + 0;
}

TEST_P(Convert, BetweenEveryPairOfDTypes) {
  for (const DType from : kAllDTypes) {
    for (const DType to : kAllDTypes) {
      const Shape shape = random_shape(3000).append(2);
      Values values = random_values(from, shape.count(), true);
      for (std::size_t i = 0; i < values.size() && is_floating(from); i += 5) {
        values[i] = stored_as(from, any_of(std::array{range_of(to).first, range_of(to).second}) +
                                        between(-3, 3) / 2.0L);
      }
      const Held x = held(from, random_layout(shape), values);
      const Held y = held(to, random_layout(shape));
      cast(ctx(), x, y);
      for (Value& value : values) value = cast_value(value, from, to);
      EXPECT_TRUE(match(y.values(), values)) << name_of(from) << " to " << name_of(to);
    }
  }
}

TEST_P(Convert, QuantizationRoundsTiesToEvenAndSaturates) {
  for (const DType dtype : {float32, float64}) {
    const Held ties = packed(dtype, {5}, {0.5, 1.5, 2.5, -0.5, -2.5});
    EXPECT_TRUE(match(values_of(quantize(ctx(), ties, int8, {1, 0})), {0, 2, 2, 0, -2}));
    EXPECT_TRUE(match(values_of(quantize(ctx(), ties, uint8, {1, 1})), {1, 3, 3, 1, 0}));
    const Held huge = packed(dtype, {10}, Values(10, 0x1p32));
    EXPECT_TRUE(match(values_of(quantize(ctx(), huge, int8, {1, 0})), Values(10, 127)));
    for (const DType stored : {int8, uint8}) {
      const Quantization form{0.023, 77};
      Values values = random_values(dtype, 1003, true);
      const Held x = packed(dtype, {1003}, values);
      const Tensor q = quantize(ctx(), x, stored, form);
      for (Value& value : values) value = quantized(value.real(), stored, form, dtype);
      EXPECT_TRUE(match(values_of(q), values));
      for (Value& value : values) value = dequantized(value.real(), form, dtype);
      EXPECT_TRUE(match(values_of(dequantize(ctx(), q, dtype, form)), values));
    }
    EXPECT_TRUE(refuses([&] { quantize(ctx(), ties, int8, {-1, 0}); },
                        "scale is -1, but must be positive"));
    EXPECT_TRUE(refuses([&] { quantize(ctx(), ties, int32, {}); },
                        "y is int32, but must be int8 or uint8"));
  }
}

TEST_P(Convert, FillsAndCountsInAnyLayout) {
  for (int trial = 0; trial < 45; ++trial) {
    const DType dtype = kAllDTypes.at(trial % 9);
    const Shape shape = random_shape(size_of(dtype) == 1 ? 100 : 5000);
    const Held out = held(dtype, random_layout(shape));
    fill(ctx(), out, 1);
    EXPECT_TRUE(match(out.values(), Values(shape.count(), 1)));
    if (dtype == boolean) continue;
    arange(ctx(), out, 120, -1);
    Values expected;
    for (Index i = 0; i < shape.count(); ++i) expected.emplace_back(120 - i);
    EXPECT_TRUE(match(out.values(), expected)) << name_of(dtype);
  }
}

TEST_P(Convert, RangesEndAsNumPysDo) {
  EXPECT_TRUE(match(values_of(arange(ctx(), int32, 5, -1, -2)), {5, 3, 1}));
  EXPECT_TRUE(match(values_of(arange(ctx(), float32, 0, 1, 0.25)), {0, 0.25, 0.5, 0.75}));
  EXPECT_EQ(arange(ctx(), int64, 3, 3).count(), 0);
  const Index large = Index{1} << 62;
  EXPECT_TRUE(
      match(values_of(arange(ctx(), int64, large + 1, large + 3)), {0x1p62L + 1, 0x1p62L + 2}));
  EXPECT_TRUE(match(values_of(linspace(ctx(), float64, 2, 3, 5)), {2, 2.25, 2.5, 2.75, 3}));
  EXPECT_TRUE(match(values_of(linspace(ctx(), float32, 2, 3, 2, false)), {2, 2.5}));
  EXPECT_TRUE(match(values_of(linspace(ctx(), float64, 2, 3, 1)), {2}));
  EXPECT_EQ(values_of(linspace(ctx(), float64, 0, 1, 50)).back(),
            Value(1));  // 49 * (1 / 49) is less.
  EXPECT_TRUE(refuses([&] { arange(ctx(), int8, 0, 200); }, "int8 cannot hold the number 199"));
  EXPECT_TRUE(refuses([&] { arange(ctx(), float64, 0, 1, 0); }, "the step is 0"));
  EXPECT_TRUE(refuses([&] { linspace(ctx(), int32, 0, 1, 3); }, "must be floating"));
  EXPECT_TRUE(
      refuses([&] { fill(ctx(), packed(int8, {1}).view().broadcast_to({4}), 1); }, "overlap"));
}

}  // namespace
}  // namespace shoal::test
