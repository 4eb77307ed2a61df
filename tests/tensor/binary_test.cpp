// The binary ops on random shapes, strides, values and options.

#include <algorithm>
#include <array>

#include "tests/support/device.hpp"
#include "tests/tensor/binary_reference.hpp"

namespace shoal::test {
namespace {

constexpr int kArithmeticOps = static_cast<int>(BinaryOp::bias_add) + 1;

Values each(const Values& a, const Values& b, const std::function<Value(Value, Value)>& function) {
  Values results(a.size());
  std::ranges::transform(a, b, results.begin(), function);
  return results;
}

Value with_relu(bool relu, Value value) { return relu && value.real() <= 0 ? 0 : value; }

/// In epsilons. Ops that are not listed are exact.
Wide tolerance_of(BinaryOp op, DType dtype) {
  if (!is_floating(dtype) || op > BinaryOp::atan2) return 0;
  if (is_complex(dtype)) return op == BinaryOp::pow ? 64 : 4;
  if (op == BinaryOp::pow || op == BinaryOp::atan2) return 4;
  return op == BinaryOp::floor_divide || op == BinaryOp::remainder ? 1 : 0;
}

class Binary : public TensorTest {
 protected:
  /// Shapes that broadcast to `shape`.
  std::array<Shape, 2> operand_shapes(const Shape& shape) {
    std::array shapes{shape, shape};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (one_in(2)) shapes.at(between(0, 1))[axis] = 1;
    }
    for (Shape& own : shapes) {
      while (!own.empty() && own[0] == 1 && &own == &shapes[1]) own = own.axes(1, own.rank());
    }
    if (one_in(2)) std::swap(shapes[0], shapes[1]);
    return shapes;
  }

  void check(BinaryOp op, DType dtype, const Shape& shape, const std::array<Shape, 2>& shapes,
             bool is_packed) {
    const bool is_truth = op >= BinaryOp::equal && op <= BinaryOp::logical_xor;
    const bool relu = op <= BinaryOp::bias_add && !is_complex(dtype) && one_in(3);
    const bool extremes = !is_complex(dtype) || is_truth;
    const auto layout = [&](const Shape& of) { return is_packed ? Layout(of) : random_layout(of); };
    const Values a_values = random_values(dtype, shapes[0].count(), extremes);
    const Values b_values = random_values(dtype, shapes[1].count(), extremes);
    const Held a = held(dtype, layout(shapes[0]), a_values);
    const Held b = held(dtype, layout(shapes[1]), b_values);
    const DType out_dtype = is_truth ? (one_in(2) ? DType::boolean : DType::int32) : dtype;
    const Held fresh = held(out_dtype, layout(shape));
    const Held& either = one_in(2) ? a : b;
    const Held& out =
        out_dtype == dtype && either.view().shape() == shape && one_in(3) ? either : fresh;
    SCOPED_TRACE(testing::Message()
                 << binary_op(op).name << ' ' << name_of(dtype) << to_string(shapes[0])
                 << to_string(a.view().strides()) << to_string(shapes[1])
                 << to_string(b.view().strides()) << to_string(out.view().strides()));
    binary(ctx(), op, a, b, out, {.relu = relu});
    const Values expected =
        each(broadcast(a_values, shapes[0], shape), broadcast(b_values, shapes[1], shape),
             [&](Value x, Value y) { return with_relu(relu, reference(op, dtype, x, y)); });
    const Wide relative = tolerance_of(op, dtype) * epsilon(dtype);
    EXPECT_TRUE(match(out.values(), expected, relative, relative * smallest(dtype)));
    EXPECT_TRUE(&out == &a || match(a.values(), a_values));
  }

  Quantization random_quantization(DType dtype) {
    const auto [lowest, highest] = range_of(dtype);
    return {static_cast<double>(between(1, 400)) / 1000,
            static_cast<int>(between(static_cast<Index>(lowest), static_cast<Index>(highest)))};
  }
};
SHOAL_TEST_ON_EVERY_CONTEXT(Binary);

TEST_P(Binary, EveryOpAndDTypeMatchesItsDefinition) {
  for (std::size_t number = 0; number < binary_ops().size(); ++number) {
    const auto op = static_cast<BinaryOp>(number);
    for (const DType dtype : binary_op(op).dtypes) {
      check(op, dtype, {1501}, {Shape{1501}, Shape{1501}}, true);
      const Shape shape = random_shape(600);
      check(op, dtype, shape, operand_shapes(shape), false);
    }
  }
}

TEST_P(Binary, AnyShapesAndStrides) {
  for (int trial = 0; trial < (is_simulated() ? 60 : 300); ++trial) {
    const Shape shape = random_shape(trial % 10 == 0 ? 100'000 : 6000, 6);
    const BinaryOp op = one_in(4) ? BinaryOp::not_equal : BinaryOp::subtract;
    check(op, any_of(binary_op(BinaryOp::subtract).dtypes), shape, operand_shapes(shape), false);
  }
}

TEST_P(Binary, ShortInnerAxesOverManyTiles) {
  for (const DType dtype : {DType::int8, DType::float32, DType::float64, DType::complex128}) {
    const Index n = (is_simulated() ? 4000 : 60'000) / static_cast<Index>(size_of(dtype)) + 1;
    const auto subtract = [&](const Shape& shape, const Shape& a, const Shape& b) {
      check(BinaryOp::subtract, dtype, shape, {a, b}, true);
    };
    subtract({n, 3}, {n, 3}, {3});
    subtract({n, 3}, {n, 1}, {n, 3});
    subtract({n, 5}, {n, 1}, {5});
    subtract({n / 2, 3, 3}, {n / 2, 1, 3}, {n / 2, 3, 1});
    subtract({40, n / 10, 3}, {40, n / 10, 3}, {40, 1, 3});
    subtract({n / 8, 37}, {n / 8, 37}, {n / 8, 1});
  }
}

TEST_P(Binary, AResultDoesNotDependOnItsPosition) {
  for (const DType dtype : {DType::complex64, DType::complex128}) {
    for (const BinaryOp op :
         {BinaryOp::multiply, BinaryOp::divide, BinaryOp::squared_difference, BinaryOp::pow}) {
      const Held a = packed(dtype, {64}, random_values(dtype, 64));
      const Held b = packed(dtype, {64}, random_values(dtype, 64));
      const Held singly = packed(dtype, {64});
      for (int i = 0; i < 64; ++i) {
        binary(ctx(), op, a.view().slice(0, i, i + 1), b.view().slice(0, i, i + 1),
               singly.view().slice(0, i, i + 1));
      }
      EXPECT_TRUE(match(values_of(binary(ctx(), op, a, b)), singly.values())) << binary_op(op).name;
    }
  }
}

TEST_P(Binary, QuantizedOperandsGiveWhatThreePassesGive) {
  for (int trial = 0; trial < 16 * kArithmeticOps; ++trial) {
    const auto op = static_cast<BinaryOp>(trial % kArithmeticOps);
    const int quantized_operands = 1 + trial % 7;
    const Shape shape = random_shape(2500);
    const std::array shapes = operand_shapes(shape);
    const DType computed = quantized_operands != 7 && one_in(2) ? DType::float64 : DType::float32;
    std::array<std::optional<Quantization>, 3> forms;
    std::array dtypes{computed, computed, computed};
    for (int i = 0; i < 3; ++i) {
      if ((quantized_operands >> i & 1) == 0) continue;
      dtypes.at(i) = one_in(2) ? DType::int8 : DType::uint8;
      forms.at(i) = random_quantization(dtypes.at(i));
    }
    std::vector<Held> inputs;
    std::array<Values, 2> reals;
    for (int i = 0; i < 2; ++i) {
      Values values = random_values(dtypes.at(i), shapes.at(i).count(), true);
      inputs.push_back(held(dtypes.at(i), random_layout(shapes.at(i)), values));
      for (Value& value : values) {
        if (forms.at(i)) value = dequantized(value.real(), *forms.at(i), computed);
      }
      reals.at(i) = broadcast(values, shapes.at(i), shape);
    }
    const Held out = held(dtypes[2], random_layout(shape));
    const bool relu = one_in(3);
    binary(ctx(), op, inputs[0], inputs[1], out, {relu, forms[0], forms[1], forms[2]});
    const Values expected = each(reals[0], reals[1], [&](Value a, Value b) {
      const Value result = with_relu(relu, reference(op, computed, a, b));
      return forms[2] ? quantized(result.real(), dtypes[2], *forms[2], computed) : result;
    });
    const Wide relative = tolerance_of(op, computed) * epsilon(computed);
    const Wide steps = relative > 0 ? 1 : 0;
    EXPECT_TRUE(forms[2] ? match(out.values(), expected, 0, steps)
                         : match(out.values(), expected, relative, relative * smallest(computed)))
        << binary_op(op).name << " in trial " << trial;
  }
}

TEST_P(Binary, BlockedOperandsMixWithAnyOthers) {
  for (int trial = 0; trial < 60; ++trial) {
    const Shape shape{between(1, 3), between(1, 37), between(1, 4), between(1, 5)};
    const Shape b_shape =
        any_of(std::array{shape, Shape{1, shape[1], 1, 1}, Shape{shape[0], 1, 1, shape[3]}});
    std::vector<Held> storage;
    const auto operand = [&](const Shape& of, const Values& values) {
      const Index block = any_of(std::array{0, 1, 3, 4, 4, 6, 8, 16});
      storage.push_back(
          held(DType::float32,
               block == 0 ? random_layout(of) : random_layout(channel_blocks(of, block).shape())));
      const ChannelView view = block == 0 ? ChannelView(storage.back().view())
                                          : ChannelView(storage.back().view(), of[1]);
      if (!values.empty()) reorder(ctx(), packed(DType::float32, of, values), view);
      return view;
    };
    const Values a_values = random_values(DType::float32, shape.count());
    const Values b_values = random_values(DType::float32, b_shape.count());
    const ChannelView a = operand(shape, a_values);
    const ChannelView b = operand(b_shape, b_values);
    const ChannelView out = one_in(4) ? a : operand(shape, {});
    const Values expected =
        each(a_values, broadcast(b_values, b_shape, shape),
             [](Value x, Value y) { return reference(BinaryOp::divide, DType::float32, x, y); });
    EXPECT_TRUE(match(values_of(divide(ctx(), a, b)), expected)) << trial;
    divide(ctx(), a, b, out);
    const Held plain = packed(DType::float32, shape);
    reorder(ctx(), out, plain);
    EXPECT_TRUE(match(plain.values(), expected)) << trial;
    // The padding is zero, though 0 / 0 is not.
    EXPECT_EQ(std::ranges::count(values_of(out.storage()), Value(0)),
              out.storage().count() - shape.count());
  }
}

}  // namespace
}  // namespace shoal::test
