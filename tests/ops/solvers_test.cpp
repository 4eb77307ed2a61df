// inverse, solve and solve_vector: known answers, and the typed entry points.

#include <array>
#include <cstddef>
#include <vector>

#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

using Inverse = OpTest;
using Solve = OpTest;
SHOAL_TEST_ON_EVERY_TARGET(Inverse);
SHOAL_TEST_ON_EVERY_TARGET(Solve);

TEST_P(Inverse, TimesItsInputIsTheIdentityInACallersWorkspace) {
  for (const Shape& shape : {Shape{1, 2, 1, 1}, Shape{2, 2}, Shape{2, 2, 3, 3}, Shape{4, 23, 23},
                             Shape{100, 100}, Shape{100, 3, 3}}) {
    const Array zeros(shape);
    const Operand a = operand(random().invertible(zeros.batch(), zeros.rows()));
    const Operand x = operand(zeros);
    const Operand product = operand(zeros);
    const auto supply = [&](std::size_t size) {
      Tensor memory = fenced_bytes(ctx(), static_cast<Index>(size));
      ctx().set_workspace({static_cast<std::byte*>(memory.view().data()), size});
      return memory;
    };

    const Tensor first = supply(inverse_workspace_size(ctx(), a.view(), x.view()));
    inverse(ctx(), a.view(), x.view());
    const Tensor second = supply(matmul_workspace_size(ctx(), x.view(), a.view(), product.view()));
    matmul(ctx(), x.view(), a.view(), product.view());

    const std::vector<Scalar> actual = product.load();
    const Array expected = identity(zeros.rows()).broadcast_to(zeros.batch());
    for (std::size_t i = 0; i < actual.size(); ++i) {
      ASSERT_LT(std::abs(actual[i] - expected.values()[i]), 1e-4)
          << to_string(shape) << " at " << i;
    }
  }
}

TEST_P(Inverse, MatchesAWorkedExample) {
  const Array a = matrix({{0, 1, 2}, {1, 0, 3}, {4, -3, 8}});
  const Array x = matrix({{-4.5, 7, -1.5}, {-2, 4, -1}, {1.5, -2, 0.5}});
  EXPECT_TRUE(is_near(run({&inverse_op(), {a}}).output, x, 32 * epsilon(dtype())));
  if (is_complex(dtype())) {
    const Scalar i(0, 1);
    EXPECT_TRUE(
        is_near(run({&inverse_op(), {a.scaled(i)}}).output, x.scaled(-i), 32 * epsilon(dtype())));
  }
}

TEST_P(Inverse, TakesBatchesPastGpuLaunchLimits) {
  for (const Index count : share_of({65536, 524281})) {
    const Outcome outcome = run({&inverse_op(), {diagonal({2, 4}).broadcast_to({count})}});
    EXPECT_TRUE(is_near(outcome.output, diagonal({0.5, 0.25}).broadcast_to({count})));
    EXPECT_TRUE(outcome.statuses == Statuses(count, Status::ok));
  }
}

TEST_P(Inverse, HasAnAllocatingForm) {
  const Problem problem = random().problem(inverse_op(), {5}, 6);
  const Operand x = operand(Array({5, 6, 6}));
  copy(ctx(), inverse(ctx(), operand(problem.inputs[0]).view()), x.view());
  EXPECT_EQ(x.load(), run(problem).output.values());
}

TEST_P(Solve, TypedFormsMatchTheCallByName) {
  const Problem problem = random().problem(solve_op(), {5}, 6, 1);
  const std::vector<Scalar> expected = run(problem).output.values();
  const Operand a = operand(problem.inputs[0]);
  const Operand b = operand(problem.inputs[1]);
  const auto vectors = [](const Operand& columns) {
    return View(columns.view().data(), dtype(), Layout(Shape{5, 6}), columns.view().device());
  };
  const Array zeros({5, 6, 1});
  const std::array x{operand(zeros), operand(zeros), operand(zeros), operand(zeros)};

  solve(ctx(), a.view(), b.view(), x[0].view());
  copy(ctx(), solve(ctx(), a.view(), b.view()), x[1].view());
  solve_vector(ctx(), a.view(), vectors(b), vectors(x[2]));
  copy(ctx(), solve_vector(ctx(), a.view(), vectors(b)), vectors(x[3]));
  for (const Operand& result : x) EXPECT_EQ(result.load(), expected);

  const std::size_t need = StagedCall(ctx(), dtype(), problem).workspace_size();
  EXPECT_EQ(solve_workspace_size(ctx(), a.view(), b.view(), x[0].view()), need);
  EXPECT_EQ(solve_vector_workspace_size(ctx(), a.view(), vectors(b), vectors(x[0])), need);
}

TEST_P(Solve, Pivots) {
  const Outcome outcome = run({&solve_vector_op(), {matrix({{0, 2}, {-3, 0}}), column({1, -4})}});
  EXPECT_TRUE(is_near(outcome.output, column({4.0 / 3, 0.5}), 2 * epsilon(dtype())));
}

TEST_P(Solve, TakesPivotsAtTheEndsOfTheRange) {
  const double subnormal = is_single(dtype()) ? 1e-39 : 1e-309;
  const double huge = is_single(dtype()) ? 2e38 : 1e308;
  const double tolerance = 4 * epsilon(dtype());
  for (const Index n : sizes_of_every_kernel()) {
    const Array ones = filled({n, 1}, 1);
    EXPECT_TRUE(
        is_near(run({&solve_op(), {identity(n).scaled(subnormal), ones.scaled(subnormal)}}).output,
                ones, tolerance));
    if (n == 1) continue;
    // Eliminating [[1, 1], [-1, 1]] as it stands would overflow.
    Array a = identity(n);
    a(0, 1) = 1;
    a(1, 0) = -1;
    Array b = ones;
    b(1, 0) = 0;
    Array x = ones;
    x(0, 0) = x(1, 0) = 0.5;
    EXPECT_TRUE(is_near(run({&solve_op(), {a.scaled(huge), b.scaled(huge)}}).output, x, tolerance));
  }
}

TEST_P(Solve, AndInverseSurviveScalesThatOverflowADeterminant) {
  const Array a = matrix({{1.1, 0.1, 0.1}, {0.1, 1.1, 0.1}, {0.1, 0.1, 1.1}});
  const Array x = matrix({{12, -1, -1}, {-1, 12, -1}, {-1, -1, 12}}).scaled(1.0 / 13);
  const double tolerance = 8 * epsilon(dtype());
  for (const double s : is_single(dtype()) ? std::array{1e13, 1e-16} : std::array{1e103, 1e-110}) {
    EXPECT_TRUE(is_near(run({&solve_op(), {a.scaled(s), filled({3, 1}, s)}}).output,
                        filled({3, 1}, 10.0 / 13), tolerance));
    EXPECT_TRUE(is_near(run({&inverse_op(), {a.scaled(s)}}).output, x.scaled(1 / s), tolerance));
  }
}

TEST_P(Solve, ReadsATwoAxisRightSideAsOneMatrix) {
  const Array a = stack({identity(2), identity(2).scaled(2)});
  const Array b = matrix({{2, 4}, {6, 8}});
  EXPECT_TRUE(is_near(run({&solve_op(), {a, b}}).output, stack({b, b.scaled(0.5)})));
  EXPECT_TRUE(
      is_near(run({&solve_vector_op(), {a, stack({column({2, 4}), column({6, 8})})}}).output,
              stack({column({2, 4}), column({3, 4})})));
}

TEST_P(Solve, TakesAnyNumberOfRightSides) {
  for (const Index n : share_of(kSmallSizes)) {
    for (const Index k :
         {Index{0}, Index{1}, Index{2}, Index{3}, Index{7}, 16 - n % 16, n, Index{67}}) {
      const Problem problem = random().problem(solve_op(), {count_for(n)}, n, k);
      const Outcome outcome = run(problem);
      ASSERT_TRUE(is_right(problem, outcome, dtype()));
      for (const Arrangement arrangement : kPackedArrangements) {
        ASSERT_TRUE(agree(problem, run(problem, {{arrangement}, true}), outcome))
            << "in place, " << arrangement;
      }
    }
  }
}

TEST_P(Solve, TakesVeryManyRightSides) {
  for (const Index n : share_of({2, 9, 30})) {
    const Problem problem = random().problem(solve_op(), {3}, n, 1025);
    for (const Arrangement arrangement : kPackedArrangements) {
      ASSERT_TRUE(solves(problem, {{arrangement}, arrangement != Arrangement::row_major}));
    }
  }
  // The oracle is too slow for this size, so compare with the known solution.
  const Index n = large_size();
  Array a = identity(n);
  const Array x = random().integers({n, 1025}, 9);
  Array b = x;
  for (Index i = 1; i < n; ++i) {
    a(i, i - 1) = 0.5;
    for (Index j = 0; j < x.columns(); ++j) b(i, j) += 0.5 * x(i - 1, j);
  }
  EXPECT_TRUE(is_near(run({&solve_op(), {a, b}}, {.in_place = true}).output, x));
}

}  // namespace
}  // namespace shoal::test
