// Known answers and conventions, through the typed calls.

#include <cmath>
#include <numbers>

#include "tests/spectral/support.hpp"

namespace shoal::test {
namespace {

class Answers : public DecompositionTest {
 protected:
  /// The elements as one column.
  Array read(const Tensor& result) {
    const Operand packed(ctx(), result.dtype(), Layout(result.shape()), Operand::Role::output);
    copy(ctx(), result, packed.view());
    return column(packed.load());
  }

  testing::AssertionResult holds(const Tensor& result, const std::vector<Scalar>& expected) {
    const double error = distance(read(result), column(expected));
    return testing::AssertionResult(error <= 16 * epsilon(dtype()) * norm(column(expected)))
           << "the error is " << error;
  }
};
SHOAL_TEST_ON_EVERY_TARGET(Answers);

TEST_P(Answers, EighReadsOneTriangle) {
  const Scalar beside = is_complex(dtype()) ? Scalar(0, 1) : 1;
  const Array lower = matrix({{Scalar(2, kNaN), kNaN}, {beside, 2}});
  EXPECT_TRUE(holds(eigvalsh(ctx(), operand(lower).view()), {1, 3}));
  const auto [values, vectors] = eigh(ctx(), operand(adjoint(lower)).view(), {.upper = true});
  EXPECT_EQ(values.dtype(), real_of(dtype()));
  EXPECT_TRUE(holds(values, {1, 3}));
  const Array entries = read(vectors);
  EXPECT_LT(std::abs(entries(3, 0) - beside * entries(1, 0)), 8 * epsilon(dtype()));
}

TEST_P(Answers, EighIgnoresTheOtherTriangleOfLargeMatrices) {
  constexpr Index kSize = 99;
  Array a({kSize, kSize});
  std::vector<Scalar> expected;
  for (Index i = 0; i < kSize; ++i) {
    a(i, i) = 2;
    if (i > 0) a(i - 1, i) = random().sign();
    for (Index j = 0; j < i; ++j) a(i, j) = kNaN;
    expected.emplace_back(2 - 2 * std::cos(std::numbers::pi * (i + 1.0) / (kSize + 1)));
  }
  EXPECT_TRUE(holds(eigvalsh(ctx(), operand(a).view(), {.upper = true}), expected));
}

TEST_P(Answers, EigenvectorsMayReplaceTheMatrix) {
  for (const Size size : {Size{3, 3}, Size{20, 20}}) {
    const Operand a = operand(easy_matrices(9, size));
    const auto [values, vectors] = eigh(ctx(), a.view());
    eigh(ctx(), a.view(), values, a.view());
    EXPECT_TRUE(same_bits(column(a.load()), read(vectors)));
  }
}

TEST_P(Answers, SubnormalMatricesKeepTheirValues) {
  const double unit = smallest(dtype()) / 1024;
  const Operand a = operand(matrix({{2 * unit, unit}, {unit, 2 * unit}}));
  EXPECT_TRUE(is_near(read(eigvalsh(ctx(), a.view())), column({unit, 3 * unit})));
  EXPECT_TRUE(is_near(read(svdvals(ctx(), a.view())), column({3 * unit, unit})));
}

TEST_P(Answers, QrHasLapacksSigns) {
  const auto [q, r] = qr(ctx(), operand(matrix({{3, 1}, {4, 2}})).view());
  EXPECT_TRUE(holds(q, {-0.6, -0.8, -0.8, 0.6}));
  EXPECT_TRUE(holds(r, {-5, -2.2, 0, 0.4}));
}

TEST_P(Answers, QrKeepsColumnsOfAnyScale) {
  const double low = 1024 * smallest(dtype());
  const auto [q, r] = qr(ctx(), operand(matrix({{3 / low, low}, {4 / low, 2 * low}})).view());
  EXPECT_TRUE(
      is_near(read(r), column({-5 / low, -2.2 * low, 0, 0.4 * low}), 32 * epsilon(dtype())));
}

TEST_P(Answers, SvdIsFullByDefault) {
  const Operand a = operand(matrix({{3, 2, 2}, {2, 3, -2}}));
  const auto [u, s, vh] = svd(ctx(), a.view());
  EXPECT_TRUE(holds(s, {5, 3}));
  EXPECT_EQ(u.shape(), Shape({2, 2}));
  EXPECT_EQ(vh.shape(), Shape({3, 3}));
  EXPECT_EQ(svd(ctx(), a.view(), {.full_matrices = false}).vh.shape(), Shape({2, 3}));
}

TEST_P(Answers, LstsqFitsALineToSeveralSetsOfPoints) {
  const Operand a = operand(matrix({{0, 1}, {1, 1}, {2, 1}}));
  const auto [x, residuals, rank, s] =
      lstsq_vector(ctx(), a.view(), operand(matrix({{6, 0, 0}, {0, 3, 0}})).view());
  EXPECT_EQ(x.shape(), Shape({2, 2}));
  EXPECT_TRUE(holds(x, {-3, 5, 0, 1}));
  EXPECT_TRUE(holds(residuals, {6, 6}));
  EXPECT_TRUE(holds(rank, {2, 2}));
}

TEST_P(Answers, LstsqTakesTheShortestSolution) {
  const auto [x, residuals, rank, s] =
      lstsq(ctx(), operand(filled({4, 2}, 1)).view(), operand(column({1, 3, 1, 3})).view());
  EXPECT_TRUE(holds(x, {1, 1}));
  EXPECT_TRUE(holds(residuals, {4}));
  EXPECT_TRUE(holds(rank, {1}));
  EXPECT_TRUE(holds(s, {std::sqrt(8.0), 0}));
}

TEST_P(Answers, RcondSetsTheRank) {
  for (const Index n : {2, 98}) {
    std::vector<Scalar> values(n, 1);
    values.back() = 1.5 * epsilon(dtype());
    const Operand a = operand(diagonal(values));
    const Operand b = operand(column(values));
    EXPECT_TRUE(holds(lstsq(ctx(), a.view(), b.view()).rank, {n - 1.0}));
    EXPECT_TRUE(holds(lstsq(ctx(), a.view(), b.view(), {.rcond = 0}).x, std::vector<Scalar>(n, 1)));
  }
}

TEST_P(Answers, BadArgumentsAreNamed) {
  const Operand a = operand(filled({3, 2}, 1));
  EXPECT_TRUE(refuses([&] { eigh(ctx(), a.view()); }, "must be square"));
  EXPECT_TRUE(
      refuses([&] { lstsq(ctx(), a.view(), operand(identity(2)).view()); }, "needs 3 rows"));
  for (const double rcond : {-1.0, 1.0, kNaN}) {
    EXPECT_TRUE(refuses([&] { lstsq(ctx(), a.view(), a.view(), {.rcond = rcond}); }, "rcond"));
  }
  const std::array<Argument, 1> tall{{{"a", dtype(), {100'000, 2}}}};
  EXPECT_TRUE(refuses([&] { describe(svd_op(), tall, default_options(svd_op())); }, "at most"));
}

}  // namespace
}  // namespace shoal::test
