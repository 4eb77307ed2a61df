#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/fixture.hpp"
#include "tests/support/oracle.hpp"

namespace shoal::test {
namespace {

struct Fill {
  Shape shape;
  /// Uniform values without one.
  std::optional<double> condition = std::nullopt;
  RandomOptions options = {};
  Arrangement arrangement = Arrangement::row_major;
  int threads = 1;
};

Array generate(DType dtype, const Fill& fill) {
  Context ctx({.threads = fill.threads});
  const Operand target(ctx, dtype, arrange(fill.arrangement, fill.shape), Operand::Role::output);
  if (fill.condition) {
    random_invertible(ctx, target.view(), *fill.condition, fill.options);
  } else {
    random_uniform(ctx, target.view(), fill.options);
  }
  EXPECT_TRUE(target.gaps_are_unchanged());
  Array values(fill.shape);
  values.values() = target.load();
  return values;
}

class Random : public testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(, Random, testing::ValuesIn(kFloatingDTypes),
                         [](const auto& test) { return std::string(name_of(test.param)); });

TEST_P(Random, AMatrixDependsOnItsSeedAndIndexAlone) {
  for (const std::optional<double> condition : {std::optional<double>(), std::optional(50.0)}) {
    const Shape shape{7, 300, 5, condition ? 5 : 4};
    const Array whole = generate(GetParam(), {shape, condition, {.seed = 9}});
    for (const Arrangement arrangement : kArrangements) {
      EXPECT_TRUE(
          same_bits(generate(GetParam(), {shape, condition, {.seed = 9}, arrangement, 3}), whole))
          << arrangement;
    }
    const Shape part = Shape{3}.append(shape.axes(2, 4));
    EXPECT_TRUE(same_bits(generate(GetParam(), {part, condition, {9, 599}}),
                          whole.select({599, 600, 601})));
    EXPECT_FALSE(
        same_bits(generate(GetParam(), {part, condition, {10, 0}}), whole.select({0, 1, 2})));
    EXPECT_FALSE(same_bits(generate(GetParam(), {part, condition, {9, Index{1} << 32}}),
                           whole.select({0, 1, 2})));
    EXPECT_FALSE(same_bits(whole.matrix(0), whole.matrix(1)));
  }
}

TEST_P(Random, UniformValuesFillTheirRangeIndependently) {
  const Array values = generate(GetParam(), {{4000, 4, 4}});
  std::vector<double> parts;
  for (const Scalar value : values.values()) {
    parts.push_back(value.real());
    if (is_complex(GetParam())) parts.push_back(value.imag());
  }
  ASSERT_GE(std::ranges::min(parts), -1);
  ASSERT_LT(std::ranges::max(parts), 1);

  // Pairs of neighbours fall evenly on a 4 by 4 grid, to within 5 standard deviations.
  std::array<double, 16> cells{};
  const auto quarter = [](double part) { return static_cast<std::size_t>((part + 1) * 2); };
  for (std::size_t i = 0; i < parts.size(); i += 2)
    ++cells.at(4 * quarter(parts[i]) + quarter(parts[i + 1]));
  const double expected = static_cast<double>(parts.size()) / 32;
  for (const double cell : cells) EXPECT_NEAR(cell, expected, 5 * std::sqrt(expected));
}

TEST_P(Random, InvertibleMatricesAreDenseAndHaveTheirSingularValues) {
  for (const Index n : {1, 2, 3, 4, 7, 16, 33}) {
    for (const double condition : {1.0, 10.0, 1e4}) {
      const Array a = generate(GetParam(), {{5, n, n}, condition});
      EXPECT_EQ(std::ranges::count(a.values(), 0.0), 0) << "n = " << n;
      for (Index index = 0; index < a.count(); ++index) {
        const std::vector<double> actual = singular_values(a.matrix(index));
        for (Index i = 0; i < n; ++i) {
          const double fraction = i == 0 ? 0 : static_cast<double>(i) / static_cast<double>(n - 1);
          ASSERT_NEAR(actual[i], std::pow(condition, -fraction), epsilon(GetParam()) + 1e-13)
              << "n = " << n;
        }
      }
    }
  }
}

TEST_P(Random, EmptyViewsAreLeftAlone) {
  Context ctx;
  for (const Shape& shape : {Shape{0, 3, 3}, Shape{Index{1} << 50, 0, 0}}) {
    const View nothing(nullptr, GetParam(), Layout(shape));
    EXPECT_NO_THROW(random_uniform(ctx, nothing));
    EXPECT_NO_THROW(random_invertible(ctx, nothing, 10));
  }
}

TEST(RandomArguments, AreChecked) {
  Context ctx;
  std::array<double, 6> data{};
  const View square = view(data.data(), {2, 2});
  EXPECT_TRUE(refuses([&] { random_uniform(ctx, view(data.data(), {6})); }, "at least 2 axes"));
  EXPECT_TRUE(
      refuses([&] { random_uniform(ctx, {data.data(), DType::int64, square.layout()}); }, "int64"));
  EXPECT_TRUE(refuses([&] { random_uniform(ctx, view(data.data(), {2, 2}, {0, 1})); }, "overlap"));
  EXPECT_TRUE(refuses([&] { random_uniform(ctx, view<float>(nullptr, {2, 2})); }, "null pointer"));
  EXPECT_TRUE(
      refuses([&] { random_uniform(ctx, view(data.data(), {2, 2}, Device::cuda())); }, "on cuda"));
  EXPECT_TRUE(
      refuses([&] { random_uniform(ctx, square, {.first_index = -1}); }, "first_index is -1"));
  EXPECT_TRUE(refuses([&] { random_invertible(ctx, view(data.data(), {2, 3}), 10); }, "square"));
  for (const double condition : {0.5, -3.0, kNaN, kInfinity}) {
    EXPECT_TRUE(refuses([&] { random_invertible(ctx, square, condition); }, "at least 1"));
  }
  EXPECT_EQ(data, (std::array<double, 6>{}));
}

}  // namespace
}  // namespace shoal::test
