// Reductions: whole, and in parts.

#include <algorithm>
#include <array>
#include <cmath>

#include "shoal/split.hpp"
#include "tests/support/device.hpp"
#include "tests/tensor/binary_reference.hpp"

namespace shoal::test {
namespace {

using enum DType;

std::array<const Op*, 5> reductions() {
  return {&sum_op(), &mean_op(), &min_op(), &max_op(), &norm_op()};
}

bool is_extreme(const Op& op) { return &op == &min_op() || &op == &max_op(); }

/// `kept` is `shape` with 1 on the reduced axes.
Values reference_for(const Op& op, DType dtype, const Values& values, const Shape& shape,
                     const Shape& kept) {
  Values results(kept.count(), is_extreme(op) ? range_of(dtype).first : 0);
  std::vector<bool> started(results.size());
  const std::vector<Index> places = offsets_of(shape, Layout(kept).broadcast_to(shape).strides());
  for (std::size_t i = 0; i < values.size(); ++i) {
    Value& result = results[places[i]];
    if (is_extreme(op)) {
      const BinaryOp choose = &op == &min_op() ? BinaryOp::minimum : BinaryOp::maximum;
      result = started[places[i]] ? reference(choose, dtype, result, values[i]) : values[i];
    } else if (&op == &sum_op() && !is_floating(dtype)) {
      result = reference(BinaryOp::add, int64, result, values[i]);
    } else {
      result += &op == &norm_op() ? Value(std::norm(values[i])) : values[i];
    }
    started[places[i]] = true;
  }
  const Wide terms = static_cast<Wide>(shape.count()) / static_cast<Wide>(kept.count());
  for (Value& result : results) {
    if (&op == &mean_op())
      result = {result.real() / terms, is_complex(dtype) ? result.imag() / terms : 0};
    if (&op == &norm_op()) result = std::sqrt(result.real());
  }
  return results;
}

class Reduce : public TensorTest {
 protected:
  /// Cuts one reduced axis in three, some of them empty.
  void run_in_parts(const Op& op, const ConstView& x, const View& y, const Options& options,
                    int axis) {
    const PartialCall call(op, std::array{Argument{"x", x.dtype(), x.shape()}}, options);
    const Held total = held(call.form().dtype, random_layout(call.shape_for(y.shape())));
    const Held partial = held(call.form().dtype, random_layout(call.shape_for(y.shape())));
    const Index extent = x.shape()[axis];
    std::array cuts{Index{0}, between(0, extent), between(0, extent), extent};
    std::ranges::sort(cuts);
    for (int i = 0; i < 3; ++i) {
      call.compute(ctx(), std::array{x.slice(axis, cuts.at(i), cuts.at(i + 1))},
                   i == 0 ? total : partial);
      if (i > 0) call.merge(ctx(), partial, total);
    }
    call.finish(ctx(), total, y);
    ctx().synchronize();
  }

  void check(const Op& op, DType dtype, const Layout& layout, const ReduceOptions& typed) {
    const Shape& shape = layout.shape();
    Shape kept = shape;
    for (const Index axis : typed.axes)
      kept[static_cast<int>(axis < 0 ? axis + shape.rank() : axis)] = 1;
    if (typed.axes.empty()) std::ranges::fill(kept, 1);
    if (is_extreme(op) && shape.count() == 0) return;
    const bool is_exact = is_extreme(op) || (&op == &sum_op() && !is_floating(dtype));
    Values values =
        random_values(dtype, shape.count(),
                      is_exact && (!is_floating(dtype) || shape.count() < 4 * kept.count()));
    if (is_floating(dtype) && !values.empty() && one_in(4)) {
      values[between(0, shape.count() - 1)] = any_of(std::array{kNaN, kInfinity, -kInfinity});
    }
    const Held x = held(dtype, layout, values);
    const std::array<ConstView, 1> inputs{x};
    const Options options = to_options(typed);
    const Geometry geometry = describe(op, inputs, options);
    const DType out = geometry.output_dtypes[0];
    const Values expected = reference_for(op, dtype, values, shape, kept);
    SCOPED_TRACE(testing::Message()
                 << op.name << ' ' << name_of(dtype) << to_string(shape)
                 << to_string(layout.strides()) << " over " << to_string(typed.axes));
    // The reference's own error, and that of adding parts, is the absolute one.
    const Wide relative = is_exact ? 0 : epsilon(out);
    const Wide spread =
        is_exact ? 0 : std::sqrt(Wide(shape.count()) / Wide(kept.count() + 1)) * 1e-15;
    const Held y = held(out, random_layout(geometry.output_shape(0)));
    shoal::apply(ctx(), op, inputs, std::array<View, 1>{y}, options);
    EXPECT_TRUE(match(y.values(), expected, relative, spread));
    if (shape.rank() == 0) return;
    const Held from_parts = held(out, random_layout(geometry.output_shape(0)));
    const Index axis = typed.axes.empty() ? 0 : (typed.axes[0] + shape.rank()) % shape.rank();
    run_in_parts(op, x, from_parts, options, static_cast<int>(axis));
    EXPECT_TRUE(match(from_parts.values(), expected, relative, 2 * spread)) << "in parts";
  }

  Value of(Tensor (*reduce)(Context&, const ConstView&, const ReduceOptions&), DType dtype,
           const Values& values) {
    const Held x = packed(dtype, {values.size()}, values);
    return values_of(reduce(ctx(), x, {})).at(0);
  }
};
SHOAL_TEST_ON_EVERY_CONTEXT(Reduce);

TEST_P(Reduce, AnyAxesAndStrides) {
  for (int trial = 0; trial < (is_simulated() ? 150 : 600); ++trial) {
    const Op& op = *reductions().at(trial % 5);
    const Shape shape = random_shape(trial % 16 == 0 ? 40'000 : 3000);
    Shape axes;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (one_in(2)) axes.push_back(one_in(2) ? axis : axis - shape.rank());
    }
    check(op, any_of(op.dtypes), random_layout(shape), {axes, one_in(2)});
  }
}

TEST_P(Reduce, EveryPlaceInARowOfBytesCounts) {
  for (const DType dtype : {int8, uint8}) {
    for (const Index length : {64, 131}) {
      for (const Op* op : {&sum_op(), &min_op(), &max_op()}) {
        // Row i has its only outlier in place i.
        const Wide usual = range_of(dtype).first + 127;
        const Wide outlier = usual + (op == &min_op() ? -3 : 3);
        Values values(length * length, usual);
        for (Index i = 0; i < length; ++i) values[i * length + i] = outlier;
        const Held x = packed(dtype, {length, length}, values);
        const Tensor y =
            shoal::apply(ctx(), *op, std::array<ConstView, 1>{x}, to_options(ReduceOptions{{1}}))
                .front();
        const Wide others = op == &sum_op() ? usual * static_cast<Wide>(length - 1) : 0;
        EXPECT_TRUE(match(values_of(y), Values(length, outlier + others))) << op->name;
      }
    }
  }
}

TEST_P(Reduce, ExtremesRankNaNsAndZerosOfBothSigns) {
  for (const DType dtype : {float32, float64}) {
    const auto with_one = [](Wide usual, Wide outlier) {
      Values values(89, usual);
      values[40] = outlier;
      return values;
    };
    for (const Wide nan : {Wide{kNaN}, -Wide{kNaN}}) {
      EXPECT_TRUE(std::isnan(of(max, dtype, with_one(kInfinity, nan)).real()));
      EXPECT_TRUE(std::isnan(of(min, dtype, with_one(-kInfinity, nan)).real()));
    }
    EXPECT_TRUE(match({of(max, dtype, with_one(-0.0, 0))}, {0.0L}));
    EXPECT_TRUE(match({of(min, dtype, with_one(0, -0.0))}, {-0.0L}));
    EXPECT_EQ(of(max, dtype, Values(89, -kInfinity)), -Wide{kInfinity});
    EXPECT_EQ(of(min, dtype, Values(89, kInfinity)), Wide{kInfinity});
  }
}

TEST_P(Reduce, LargeEnoughForThreads) {
  const Index n = is_simulated() ? 2001 : 50'001;
  for (const Shape& shape :
       {Shape{n, 3}, Shape{3, n}, Shape{n / 100, 300}, Shape{n / 1000, 3001}}) {
    for (const Shape& axes : {Shape{}, Shape{0}, Shape{1}}) {
      check(*any_of(reductions()), float64, Layout(shape), {axes});
    }
  }
}

TEST_P(Reduce, LongSumsStayAccurate) {
  const Index rows = is_simulated() ? 100 : 10'000;
  for (const DType dtype : {float32, float64}) {
    const Wide tenth = stored_as(dtype, 0.1).real();
    const Held row = packed(dtype, {10'000}, Values(10'000, tenth));
    const View all = row.view().broadcast_to({rows, 10'000});
    EXPECT_TRUE(match(values_of(sum(ctx(), all)), {tenth * rows * 10'000}, epsilon(dtype)));
    EXPECT_TRUE(
        match(values_of(mean(ctx(), all, {.axes = {0}})), Values(10'000, tenth), epsilon(dtype)));
    EXPECT_TRUE(match(values_of(norm(ctx(), all)), {tenth * std::sqrt(Wide(rows)) * 100},
                      2 * epsilon(dtype)));
  }
}

TEST_P(Reduce, NothingOverflowsOrUnderflowsOnTheWay) {
  for (const int exponent : {-1070, -600, -481, -479, -400, 0, 478, 480, 600, 1020}) {
    const Wide s = std::ldexp(1.0, exponent);
    EXPECT_EQ(of(norm, float64, {3 * s, 0, -4 * s}), 5 * s) << exponent;
    EXPECT_EQ(of(norm, complex128, {{0.75L * s, s}}), 1.25L * s) << exponent;
  }
  EXPECT_EQ(of(norm, float32, {0x3p125, 0x4p125}), 0x5p125L);
  EXPECT_EQ(of(norm, float32, {0x3p-149, 0x4p-149}), 0x5p-149L);
  const Wide largest = range_of(float64).second;
  EXPECT_EQ(of(mean, float64, Values(4, largest)), largest);
  EXPECT_EQ(of(sum, float64, {largest, largest, -largest}), largest);
  EXPECT_EQ(of(sum, float64, {largest, largest}), Wide{kInfinity});
  EXPECT_EQ(of(sum, float64, {1e100, 1, -1e100}), 1.0L);
  EXPECT_EQ(of(mean, float64, Values(4, 0x1p-1074)), 0x1p-1074L);
  EXPECT_EQ(of(mean, int64, Values(4, 0x1p62)), 0x1p62L);
}

TEST_P(Reduce, OneExtremeRowAmongOrdinaryOnes) {
  const Wide largest = range_of(float64).second;
  for (const Index length : {3, 22, 63, 150}) {
    constexpr Index kRows = 41;
    const auto check_row = [&](const Op& op, const Values& start, Wide result) {
      const Index row = between(0, kRows - 1);
      Values values(kRows * length, 0);
      Values expected(kRows, 1);
      for (Index i = 0; i < kRows; ++i) values[i * length + length - 1] = i == row ? 0 : 1;
      std::ranges::copy(start, values.begin() + row * length);
      expected[row] = result;
      const Held x = packed(float64, {kRows, length}, values);
      const Tensor y =
          shoal::apply(ctx(), op, std::array<ConstView, 1>{x}, to_options(ReduceOptions{{1}}))
              .front();
      EXPECT_TRUE(match(values_of(y), expected)) << op.name << ' ' << length << ' ' << result;
    };
    check_row(sum_op(), {largest, largest, -largest}, largest);
    check_row(sum_op(), {1, -kInfinity}, -kInfinity);
    if (length > 3) check_row(sum_op(), {0x1p1000, 0x1p300, 1, -0x1p1000, -0x1p300}, 1);
    for (const Wide s : {0.0L, 0x1p-1070L, 0x1p-482L, 0x1p-400L, 0x1p478L, 0x1p1020L})
      check_row(norm_op(), {3 * s, -4 * s}, 5 * s);
  }
}

TEST_P(Reduce, ShortRowsOfEveryLength) {
  for (Index length = 2; length < 68; length += length < 18 ? 1 : 7) {
    for (const DType dtype : {int8, uint8, float32, float64})
      check(*reductions().at(between(0, 3)), dtype,
            Layout(Shape(between(64, is_simulated() ? 70 : 300), length)), {{1}});
  }
}

TEST_P(Reduce, AMiddleAxisAboveAShortOne) {
  for (const Index length : {22, 66, 140, 300}) {
    for (const DType dtype : {uint8, float32, float64})
      check(*reductions().at(between(0, 3)), dtype,
            Layout(Shape(is_simulated() ? 3 : 25, length, between(2, 5))), {{1}});
  }
}

TEST_P(Reduce, AMeanRoundsEachIntegerAsACastDoes) {
  Values values{-0x1p63L, 0x1p63L - 1, 0x1p53L + 1, 0x1p53L + 3, -0x1p53L - 1, -1, 0, 0x1p32L};
  while (values.size() < 300) {
    const Index most = std::numeric_limits<Index>::max() >> between(0, 40);
    values.emplace_back(static_cast<Wide>(between(-most, most)));
  }
  const Held x = packed(int64, {values.size(), 1}, values);
  for (Value& value : values) value = static_cast<double>(value.real());
  EXPECT_TRUE(match(values_of(mean(ctx(), x, {.axes = {1}})), values));
}

TEST_P(Reduce, ShapesAndRefusals) {
  const Held x = held(int8, Layout::column_major({2, 3, 4}), Values(24, 100));
  const Tensor totals = sum(ctx(), x, {.axes = {1}});
  EXPECT_EQ(totals.dtype(), int64);
  EXPECT_EQ(totals.layout(), Layout::column_major({2, 4}));
  EXPECT_EQ(mean(ctx(), x, {.axes = {0, -1}, .keepdims = true}).shape(), Shape(1, 3, 1));
  EXPECT_TRUE(
      refuses([&] { sum(ctx(), x, {.axes = {3}}); }, "shape (2, 3, 4), so it has no axis 3"));
  EXPECT_TRUE(refuses([&] { sum(ctx(), x, {.axes = {2, -1}}); }, "name axis 2 twice"));
  EXPECT_TRUE(refuses([&] { max(ctx(), x.view().slice(1, 0, 0)); }, "axis 1 has no values"));
  EXPECT_TRUE(refuses([&] { norm(ctx(), x); }, "x is int8, but must be one of float32"));
}

}  // namespace
}  // namespace shoal::test
