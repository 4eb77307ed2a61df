// What an op's description can express, and how a call is split.

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <vector>

#include "shoal/catalogue.hpp"
#include "shoal/inverse.hpp"
#include "shoal/matmul.hpp"
#include "shoal/split.hpp"
#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

using Arguments = std::vector<Argument>;
constexpr DType kF64 = DType::float64;

/// One word per axis: "extent:inputs>outputs", with "-" for none and "+" if it is reduced.
std::string splits_of(const Op& op, const Arguments& inputs, const Options& options) {
  std::string text;
  for (const SplitAxis& axis : split_axes(op, inputs, options)) {
    text += (text.empty() ? "" : " ") + std::to_string(axis.extent) + ":";
    for (const auto& own : axis.inputs) text += own ? std::to_string(*own) : "-";
    text += ">";
    for (const auto& own : axis.outputs) text += own ? std::to_string(*own) : "-";
    if (axis.is_reduced) text += "+";
  }
  return text;
}

const Op& varied_op() {
  static constexpr std::array kInputs{
      OperandSpec{.name = "a", .axes = "nn", .quantized_with = 3},
      OperandSpec{.name = "pivots", .axes = "n", .dtype = DType::int32, .is_optional = true}};
  static constexpr std::array kOutputs{
      OperandSpec{"x", "nn"}, OperandSpec{.name = "values", .axes = "n", .is_real = true},
      OperandSpec{.name = "rank", .axes = "", .dtype = DType::int32}};
  static constexpr std::array kOptions{
      OptionSpec{"groups", "", std::int64_t{1}}, OptionSpec{"relu", "", false},
      OptionSpec{"stride", "", Shape()}, OptionSpec{"scale", "", std::monostate()}};
  static const Op op{.name = "varied",
                     .summary = "",
                     .inputs = kInputs,
                     .outputs = kOutputs,
                     .dtypes = kFloatingDTypes,
                     .options = kOptions};
  return op;
}

TEST(Description, OptionsKeepTheirKinds) {
  const Op& op = varied_op();
  Options options = default_options(op);
  EXPECT_EQ(option_text(op.options[3], options.values[3]), "scale not given");
  set_option_value(op, options, "groups", 3);
  set_option_value(op, options, "relu", true);
  set_option_value(op, options, "stride", Shape{2, 1});
  set_option(op, options, "scale", 0.5);
  const std::array texts{"groups 3", "relu true", "stride (2, 1)", "scale 0.5+0j"};
  for (int i = 0; i < 4; ++i) EXPECT_EQ(option_text(op.options[i], options.values[i]), texts.at(i));
  EXPECT_TRUE(refuses([&] { set_option(op, options, "groups", 1.5); }, "must be an integer"));
  EXPECT_TRUE(refuses([&] { set_option_value(op, options, "relu", 2); }, "true or false"));
  EXPECT_TRUE(refuses([&] { set_option_value(op, options, "stride", 2); }, "a list of integers"));
}

TEST(Description, OperandsHaveTheirOwnDTypesAndMayBeOptional) {
  const Op& op = varied_op();
  Options options = default_options(op);
  Arguments inputs{{"a", DType::complex64, {5, 3, 3}}};
  const SmallVector<DType, kMaxOperands> expected{DType::complex64, DType::float32, DType::int32};
  EXPECT_EQ(describe(op, inputs, options).output_dtypes, expected);
  inputs.push_back({"pivots", DType::int32, {3}});
  EXPECT_EQ(describe(op, inputs, options).dtype, DType::complex64);
  inputs[1].dtype = DType::int64;
  EXPECT_TRUE(refuses([&] { describe(op, inputs, options); }, "is int64, but must be int32"));
  set_option(op, options, "scale", 2);
  EXPECT_TRUE(refuses([&] { describe(op, inputs, options); }, "must be one of int8, uint8"));
  EXPECT_TRUE(refuses([&] { describe(op, Arguments{}, options); }, "takes 1 to 2 inputs"));
}

TEST(Description, EveryOpAcceptsItsExample) {
  for (const Op* op : catalogue()) {
    const Example example = example_of(*op, 5, 3);
    Arguments inputs;
    for (int i = 0; i < example.inputs.size(); ++i) {
      const auto own = own_dtypes(*op, i, example.options);
      inputs.push_back({"x", (own.empty() ? op->dtypes : own).back(), example.inputs[i]});
    }
    EXPECT_EQ(split_axes(*op, inputs, example.options).at(0).extent, 5) << op->name;
  }
}

TEST(Split, NamesEachOperandsAxis) {
  EXPECT_EQ(splits_of(inverse_op(), {{"a", kF64, {7, 3, 3}}}, default_options(inverse_op())),
            "7:0>0");
  EXPECT_EQ(splits_of(matmul_op(), {{"a", kF64, {6, 1, 4, 2}}, {"b", kF64, {5, 4, 3}}},
                      to_options(MatmulOptions{.transform_a = Transform::transpose})),
            "6:0->0 5:-0>1 2:3->2 3:-2>3 4:21>-+");
  EXPECT_EQ(splits_of(matvec_op(), {{"a", kF64, {2, 4}}, {"x", kF64, {9, 4}}},
                      default_options(matvec_op())),
            "9:-0>0 2:0->1 4:11>-+");
}

TEST(Split, AProductInPartsAppliesBetaOnce) {
  Context ctx;
  const std::array<double, 6> a{1, 2, 3, 4, 5, 6};
  const std::array<double, 3> x{1, 10, 100};
  std::array<double, 2> y{1, 2};
  const PartialCall call(matvec_op(), Arguments{{"a", kF64, {2, 3}}, {"x", kF64, {3}}},
                         to_options(MatvecOptions{.alpha = 2, .beta = 1000}));
  const Tensor total(ctx, call.form().dtype, call.shape_for({2}));
  const Tensor partial(ctx, call.form().dtype, call.shape_for({2}));
  const std::array cuts{0, 0, 1, 3};
  for (int i = 0; i < 3; ++i) {
    call.compute(ctx,
                 std::array{view(a.data(), {2, 3}).slice(1, cuts.at(i), cuts.at(i + 1)),
                            view(x.data(), {3}).slice(0, cuts.at(i), cuts.at(i + 1))},
                 i == 0 ? total : partial);
    if (i > 0) call.merge(ctx, partial, total);
  }
  call.finish(ctx, total, view(y.data(), {2}));
  EXPECT_EQ(y, (std::array<double, 2>{1642, 3308}));
}

TEST(Views, ChangeShapeWithoutACopy) {
  std::array<int, 24> data{};
  for (int i = 0; i < 24; ++i) data.at(i) = i;
  const View all = view(data.data(), {2, 3, 4});
  EXPECT_EQ(all.permute({2, 0, 1}).at<int>({3, 1, 2}), 23);
  EXPECT_EQ(all.reshape({4, -1}).at<int>({2, 5}), 17);
  EXPECT_EQ(all.slice(2, 1, 4, 2).reshape({12, 1}).at<int>({5, 0}), 11);
  EXPECT_EQ(all.slice(2, 0, 3).reshape({3, 2, 3}).strides(), Strides(8, 4, 1));
  EXPECT_EQ(all.slice(2, 0, 4, -3).at<int>({1, 0, 1}), 12);
  EXPECT_EQ(all.slice(1, 2, 3).broadcast_to({5, 2, 7, 4}).at<int>({4, 1, 6, 1}), 21);
  EXPECT_TRUE(refuses([&] { (void)all.slice(2, 0, 3).reshape({18}); }, "without a copy"));
  EXPECT_TRUE(refuses([&] { (void)all.reshape({5, -1}); }, "(2, 3, 4) cannot become (5, -1)"));
  EXPECT_TRUE(refuses([&] { (void)all.permute({0, 0, 1}); }, "must name each axis"));
  EXPECT_TRUE(refuses([&] { (void)all.broadcast_to({3, 4}); }, "does not broadcast to (3, 4)"));
  EXPECT_TRUE(refuses([&] { (void)all.slice(0, 0, 1, 0); }, "the step is 0"));
}

}  // namespace
}  // namespace shoal::test
