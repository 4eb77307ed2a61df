// Binary ops with known answers, and the calls that are refused.

#include <array>
#include <cmath>
#include <numeric>

#include "tests/tensor/binary_reference.hpp"

namespace shoal::test {
namespace {

using enum DType;
using Which = BinaryOp;

struct Input {
  Shape shape;
  Values values;
};

/// `values` over and over, in any shape.
Input cycle(const Shape& shape, const Values& values) {
  Input input{shape, Values(shape.count())};
  for (std::size_t i = 0; i < input.values.size(); ++i) input.values[i] = values[i % values.size()];
  return input;
}

Input row(const Values& values) { return {{values.size()}, values}; }
Input pairs(const Values& values) { return {{values.size() / 2, 2}, values}; }

class BinaryCases : public TensorTest {
 protected:
  Tensor run(Which op, DType dtype, const Input& a, const Input& b,
             const BinaryOptions& options = {}) {
    const Held left = packed(dtype, a.shape, a.values);
    const Held right = packed(dtype, b.shape, b.values);
    Tensor out = binary(ctx(), op, left, right, options);
    ctx().synchronize();
    return out;
  }

  void expect(Which op, DType dtype, const Input& a, const Input& b, const Values& answer,
              Wide tolerance = 0, const BinaryOptions& options = {}) {
    EXPECT_TRUE(match(values_of(run(op, dtype, a, b, options)), answer, 0, tolerance))
        << binary_op(op).name << ' ' << name_of(dtype);
  }

  /// Quantises the floats that have a scale, runs the op, and dequantises. The whole parts must be
  /// within 1 of those of `answer`, and the result within a step of three separate passes.
  void expect_quantized(Which op, const Input& a, const Input& b, const Values& answer,
                        std::array<double, 3> scales,
                        const std::vector<std::array<int, 3>>& zero_points = {{0, 0, 0}}) {
    for (const auto& zeros : zero_points) {
      const Quantization of_a{scales[0], zeros[0]};
      const std::optional of_b =
          scales[1] > 0 ? std::optional(Quantization{scales[1], zeros[1]}) : std::nullopt;
      const Quantization of_out{scales[2], zeros[2]};
      const Held a_floats = packed(float32, a.shape, a.values);
      const Held b_floats = packed(float32, b.shape, b.values);
      const Tensor left = quantize(ctx(), a_floats, int8, of_a);
      const Tensor right = of_b ? quantize(ctx(), b_floats, int8, *of_b) : Tensor(b_floats.view());
      const Tensor fused = binary(ctx(), op, left, right, {.a = of_a, .b = of_b, .out = of_out});
      const Tensor separate = binary(ctx(), op, dequantize(ctx(), left, float32, of_a),
                                     of_b ? dequantize(ctx(), right, float32, *of_b) : right);
      EXPECT_TRUE(match(values_of(fused), values_of(quantize(ctx(), separate, int8, of_out))))
          << binary_op(op).name;
      Values whole = cycle(fused.shape(), answer).values;
      for (Value& value : whole) value = std::trunc(value.real());
      EXPECT_TRUE(match(values_of(cast(ctx(), dequantize(ctx(), fused, float32, of_out), int32)),
                        whole, 0, 1))
          << binary_op(op).name;
    }
  }
};
SHOAL_TEST_ON_EVERY_CONTEXT(BinaryCases);

TEST_P(BinaryCases, Arithmetic) {
  const Input down = row({-1, -2, -3, -4});
  const Input up = row({1, 2, 3, 4});
  const Input even = row({2, 4, 6, 8});
  const Input divisors = row({3, 4});
  const auto mixed = [](Wide last) { return pairs({-1, -2, -3, -4, 5, 6, 7, last}); };
  expect(Which::add, float32, down, up, {0, 0, 0, 0});
  expect(Which::subtract, float32, down, up, {-2, -4, -6, -8});
  expect(Which::multiply, float32, down, up, {-1, -4, -9, -16});
  expect(Which::divide, float32, down, even, Values(4, -0.5));
  expect(Which::pow, float32, down, row({2, 4, 6, 4}), {1, 16, 729, 256}, 1e-4);
  expect(Which::minimum, float32, down, up, down.values);
  expect(Which::maximum, float32, down, even, even.values);
  expect(Which::bias_add, float32, pairs({-1, -2, -3, -4, -5, -6, -7, -8}), row({1, 2}),
         {0, 0, -2, -2, -4, -4, -6, -6});
  expect(Which::bias_add, int32, pairs({1, 2, 3, 4}), row({10, 20}), {11, 12, 23, 24}, 0,
         {.axis = 0});
  expect(Which::floor_divide, float32, mixed(8.1), divisors, {-1, -1, -1, -1, 1, 1, 2, 2});
  expect(Which::floor_divide, float64, row({1}), row({0.1}), {9});
  expect(Which::remainder, float32, mixed(8.1), divisors, {2, 2, 0, 0, 2, 2, 1, 0.1}, 1e-6);
  expect(Which::remainder, int32, row({-4, 7, 5, 4, -7, 8}), row({2, -3, 8, -2, 3, 5}),
         {0, -2, 5, 0, 2, 3});
  expect(Which::fmod, float32, pairs({1.1, 2.3, 3.5, 4.7, 5.9, 6.2, 7.4, 8.6}), row({0.4, 0.6}),
         {0.3, 0.5, 0.3, 0.5, 0.3, 0.2, 0.2, 0.2}, 1e-6);
  expect(Which::squared_difference, float32, mixed(8.001), divisors,
         {16, 36, 36, 64, 4, 4, 16, 16.008001}, 1e-5);
  expect(Which::atan2, float32, mixed(8), row({3, -4}),
         {-0.32175055, -2.67794504, -0.7853982, -2.35619449, 1.0303768, 2.15879893, 1.1659045,
          2.03444394},
         1e-6);
  expect(Which::add, float32, {{1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}},
         {{1, 1, 3, 3}, {-2, 2, -4, 4, 5, -8, 7, -18, 9}}, {0, 4, 0, 8, 10, 0, 14, 0, 18}, 0,
         {.relu = true});
}

TEST_P(BinaryCases, TruthAndBits) {
  const Input counts = pairs({1, 2, 3, 4, 5, 6, 7, 8});
  for (const DType dtype : {int32, float32}) {
    const auto compare = [&](Which op, const Values& answer) {
      expect(op, dtype, counts, row({3, 4}), answer);
      expect(op, dtype, counts, row({3, 4}), answer, 0, {.out_dtype = int32});
    };
    compare(Which::greater, {0, 0, 0, 0, 1, 1, 1, 1});
    compare(Which::greater_equal, {0, 0, 1, 1, 1, 1, 1, 1});
    compare(Which::less, {1, 1, 0, 0, 0, 0, 0, 0});
    compare(Which::less_equal, {1, 1, 1, 1, 0, 0, 0, 0});
    compare(Which::equal, {0, 0, 1, 1, 0, 0, 0, 0});
  }
  const Input flags = pairs({1, 0, 1, 0, 0, 1, 1, 0});
  expect(Which::logical_or, int32, flags, row({1, 0}), {1, 0, 1, 0, 1, 1, 1, 0});
  expect(Which::not_equal, int32, flags, row({1, 0}), {0, 0, 0, 0, 1, 1, 0, 0});
  const Input falling = pairs({8, 7, 6, 5, 4, 3, 2, 1});
  expect(Which::bitwise_and, int32, counts, falling, {0, 2, 2, 4, 4, 2, 2, 0});
  expect(Which::bitwise_or, int32, counts, falling, {9, 7, 7, 5, 5, 7, 7, 9});
  expect(Which::bitwise_xor, int32, counts, falling, {9, 5, 5, 1, 1, 5, 5, 9});
}

TEST_P(BinaryCases, Broadcasting) {
  const Tensor zeros = run(Which::add, float32, {{1, 1, 4}, {-1, -2, -3, -4}}, row({1, 2, 3, 4}));
  EXPECT_EQ(zeros.shape(), Shape(1, 1, 4));
  EXPECT_TRUE(match(values_of(zeros), Values(4, 0)));
  const Tensor twos = run(Which::add, int32, cycle({4, 1, 2, 1}, {1}), cycle({2, 1, 4}, {1}));
  EXPECT_EQ(twos.shape(), Shape(4, 2, 2, 4));
  EXPECT_TRUE(match(values_of(twos), Values(64, 2)));
  Values ramp;
  Values answer;
  for (int i = 0; i < 20 * 560; ++i) {
    ramp.emplace_back(i / 1000.0);
    answer.emplace_back((i % 560 - i) / 1000.0);
  }
  expect(Which::subtract, float32, cycle({560}, ramp), {{1, 20, 560}, ramp}, answer, 2e-6);
  const Held columns = held(float64, Layout::column_major({5, 7}), Values(35, 1));
  EXPECT_EQ(subtract(ctx(), 1, columns).strides(), Strides(1, 5));
}

TEST_P(BinaryCases, Quantized) {
  const Values steps{1.1, 2.2, 3.3, 4.6};
  const std::vector<std::array<int, 3>> both{{0, 0, 0}, {1, 2, 3}};
  const std::array coarse{0.4, 0.4, 1.0};
  const Input down = row({-1, -2, -3, -4});
  const Input odd = row({-1, -3, 5, 7});
  expect_quantized(Which::add, row({2}), cycle({36}, steps), {3.1, 4.2, 5.3, 6.6},
                   {0.4, 0.036, 0.05176}, both);
  expect_quantized(Which::subtract, down, row({1, 2, 3, 4}), {-2, -4, -6, -8}, {0.2, 0, 0.2});
  Input minuend = cycle({4, 4}, steps);
  Values differences = cycle({16}, {-4.6, -3.5, -2.4, -1.1}).values;
  std::tie(minuend.values[0], minuend.values[1], differences[0], differences[1]) =
      std::tuple(7.0, 28.2, 1.3, 22.5);
  expect_quantized(Which::subtract, minuend, row({5.7}), differences, coarse, both);
  expect_quantized(Which::multiply, cycle({16}, steps), cycle({16}, {5.7, 2.5, 0.25, 0.43}),
                   {6.27, 5.5, 0.825, 1.978}, {0.4, 0.4, 0.16}, both);
  expect_quantized(Which::divide, row(steps), row({5.7, 2.5, 2.6, 1.88}),
                   {0.19298, 0.88, 1.269, 2.4468}, coarse, {{0, 0, 0}, {0, 2, 0}});
  expect_quantized(Which::pow, down, row({2, 4, 3, 4}), {1, 16, -27, 256}, {1, 1, 3});
  expect_quantized(Which::minimum, row({-1.2, -5, 8, 10}), row({9.3, 3.1, 11, 2.9}),
                   {-1.2, -5, 8, 2.9}, coarse, both);
  expect_quantized(Which::maximum, cycle({32}, {-1, -5, 8, 10}), row({9}), {9, 9, 9, 10}, coarse,
                   {{0, 0, 0}, {1, 2, 5}});
  expect_quantized(Which::floor_divide, row({-3.98, 17.5, 25.4, 6.7}), row({3}), {-2, 5, 8, 2},
                   coarse);
  expect_quantized(Which::squared_difference, cycle({8, 4}, {-1, -2, -3, -4, 5, 6, 7, 8}), row({3}),
                   {16, 25, 36, 49, 4, 9, 16, 25}, {1, 1, 1}, {{0, 0, 0}, {2, 0, 1}});
  expect_quantized(Which::remainder, odd, row({3}), {2, 0, 2, 1}, {0.3, 0.3, 0.3});
  expect_quantized(Which::atan2, odd, row({3}), {-1, 0, 2, 1}, {1, 1, 1});
  expect(Which::subtract, int8, row({10, 20}), row({4}), {1, 6}, 0,
         {.a = Quantization{0.5, 0}, .b = Quantization{2, 2}, .out = Quantization{1, 0}});
}

TEST_P(BinaryCases, InBlocksOfFour) {
  const auto blocks = [&](DType dtype, const Shape& shape, const Values& values = {}) {
    return held(dtype, channel_blocks(shape, 4, BlockOrder::block_first), values);
  };
  const Held one = blocks(float32, {1, 1, 1, 1}, {1, 0, 0, 0});
  const Held b =
      blocks(float32, {4, 2, 1, 1}, {-1, -2, 0, 0, -3, -4, 0, 0, -5, -6, 0, 0, -7, -8, 0, 0});
  const Held sum = blocks(float32, {4, 2, 1, 1});
  bias_add(ctx(), ChannelView(one, 1), ChannelView(b, 2), {sum, 2});
  EXPECT_TRUE(match(sum.values(), {0, -1, 0, 0, -2, -3, 0, 0, -4, -5, 0, 0, -6, -7, 0, 0}));
  const Held bias = packed(float32, {2}, {10, 20});
  bias_add(ctx(), ChannelView(b, 2), bias, {sum, 2}, {.axis = 1});
  EXPECT_TRUE(match(sum.values(), {9, 18, 0, 0, 7, 16, 0, 0, 5, 14, 0, 0, 3, 12, 0, 0}));

  const BinaryOptions forms{
      .a = Quantization{0.4, 1}, .b = Quantization{0.4, 2}, .out = Quantization{1, 3}};
  const Held two = blocks(int8, {1, 1, 1, 1});
  const Held steps = blocks(int8, {1, 32, 1, 1});
  // In float32, 4.6 / 0.4 is the tie 11.5, which goes to 12.
  const Held floats = blocks(float32, {1, 32, 1, 1}, cycle({32}, {1.1, 2.2, 3.3, 4.6}).values);
  quantize(ctx(), blocks(float32, {1, 1, 1, 1}, {2, 0, 0, 0}), two, *forms.a);
  quantize(ctx(), floats, steps, *forms.b);
  add(ctx(), ChannelView(two, 1), ChannelView(steps, 32), {steps, 32}, forms);
  EXPECT_TRUE(match(steps.values(), cycle({32}, {3 + 3, 4 + 3, 5 + 3, 7 + 3}).values));
}

TEST_P(BinaryCases, EdgesOfTheRange) {
  expect(Which::minimum, float64, row({kNaN, 1, 20}), row({10}), {kNaN, 1, 10});
  const Input dividends = row({-7, 7, -0x1p31, 1});
  expect(Which::floor_divide, int32, dividends, row({2, -2, -1, 0}), {-4, -4, -0x1p31, 0});
  expect(Which::remainder, int32, dividends, row({2, -2, -1, 0}), {1, -1, 0, 0});
  const Value huge(0x1.8p1023, 0x1.8p1023);
  const Value tiny(0x1p-1000, 0x1p-1000);
  expect(Which::divide, complex128, row({huge, tiny, {1, -1}, {0x1p1023, 0}, huge}),
         row({huge, tiny, 0, {0x1p1023, 0x1p1023}, 2}),
         {1, 1, {kInfinity, -kInfinity}, {0.5, -0.5}, huge / Value(2)});
  expect(Which::pow, complex64, row({0, 0, 0, {0, 1}, {1, 1}}), row({0, 2.5, -1, 2, -2}),
         {1, 0, {kNaN, kNaN}, -1, {0, -0.5}}, 1e-30);
}

TEST_P(BinaryCases, NumbersTakeTheOtherOperandsDType) {
  const Held x = packed(int64, {2}, {1, 2});
  EXPECT_TRUE(match(values_of(subtract(ctx(), (Index{1} << 62) + 1, x)), {0x1p62L, 0x1p62L - 1}));
  EXPECT_TRUE(match(values_of(greater(ctx(), x, 1.0)), {0, 1}));
  const Held z = packed(complex64, {1}, {{1, 2}});
  EXPECT_TRUE(match(values_of(multiply(ctx(), z, std::complex(0.0, 1.0))), {{-2, 1}}));
  const Held q = packed(uint8, {2}, {10, 20});
  EXPECT_TRUE(match(values_of(add(ctx(), q, 0.25, {.a = Quantization{0.5, 10}})), {0.25, 5.25}));
  EXPECT_TRUE(refuses([&] { add(ctx(), x, 2.5); }, "int64 cannot hold the number 2.5"));
  EXPECT_TRUE(refuses([&] { add(ctx(), q, 256); }, "uint8 cannot hold the number 256"));
  EXPECT_TRUE(refuses([&] { add(ctx(), z, 1e39); }, "complex64 cannot hold the number 1e+39"));
  EXPECT_TRUE(refuses([&] { add(ctx(), 1, 2); }, "both numbers"));
}

TEST_P(BinaryCases, Refusals) {
  const Held x = packed(float32, {4, 3}, Values(12, 1));
  const Held q = packed(int8, {4, 3});
  const View all = x;
  const auto refused = [&](const ViewOrNumber& a, const ViewOrNumber& b,
                           const BinaryOptions& options, std::string_view text) {
    return refuses([&] { bias_add(ctx(), a, b, x, options); }, text);
  };
  EXPECT_TRUE(refused(x, all.slice(1, 0, 2), {}, "(4, 3) and (4, 2) do not broadcast"));
  EXPECT_TRUE(refused(x, q, {}, "a is float32 and b is int8, but they must have one dtype"));
  EXPECT_TRUE(refused(q, q, {}, "out is float32, but must be int8"));
  EXPECT_TRUE(refused(x, all.slice(0, 0, 1), {}, "out overlaps b"));
  EXPECT_TRUE(refused(q, x, {.a = Quantization{0}}, "a_scale is 0, but must be positive"));
  EXPECT_TRUE(refused(x, q, {.b = Quantization{-0.5}}, "b_scale is -0.5, but must be positive"));
  EXPECT_TRUE(refused(q, x, {.a = Quantization{kNaN}}, "a_scale is nan"));
  EXPECT_TRUE(refused(q, x, {.a = Quantization{1, 128}},
                      "a_zero_point is 128, but int8 holds -128 to 127"));
  EXPECT_TRUE(
      refused(x, x, {.a = Quantization{1}}, "a is float32, but must be one of int8, uint8"));
  EXPECT_TRUE(refused(x, x, {.axis = 2}, "axis is 2, but a has shape (4, 3)"));
  EXPECT_TRUE(refused(x, packed(float32, {3}), {.axis = 0}, "must have shape (4,)"));
  EXPECT_TRUE(
      refuses([&] { add(ctx(), q, q, {.a = Quantization{1}}); }, "b is int8 and has no scale"));
  EXPECT_TRUE(refuses([&] { divide(ctx(), q, q); }, "a is int8, but must be one of float32"));
  EXPECT_TRUE(refuses([&] { less(ctx(), x, x, {.relu = true}); }, "only the arithmetic ops"));
  EXPECT_TRUE(refuses([&] { add(ctx(), packed(complex64, {1}), 1, {.relu = true}); },
                      "relu needs real values"));
  EXPECT_TRUE(match(x.values(), Values(12, 1)));
}

}  // namespace
}  // namespace shoal::test
