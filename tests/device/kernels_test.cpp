// The limits between a GPU's routes, and between the parts into which it cuts a batch.

#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

#include "tests/support/fixture.hpp"
#include "tests/support/oracle.hpp"

namespace shoal::test {
namespace {

using Routes = OpTest;
SHOAL_TEST_ON_EVERY_TARGET(Routes);

TEST_P(Routes, EachTilingTakesItsSmallestAndLargestSize) {
  for (const Index n :
       {1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 24, 25, 32, 33, 48, 49, 64, 65, 96, 97}) {
    // A block has up to 64 matrices. These make one full and one partial.
    const Index count = n <= 8 ? 65 : n <= 12 ? 17 : n <= 24 ? 9 : n <= 32 ? 5 : 2;
    for (const Op* op : {&inverse_op(), &solve_op()}) {
      Problem problem = random().problem(*op, {count}, n, n <= 32 ? 5 : 2);
      for (Index j = 0; j < n; ++j) problem.inputs[0](n / 2, j, 1) *= 64;  // This one gets scaled.
      ASSERT_TRUE(solves(problem, {{kPackedArrangements.at(n % 3)}, true}));
    }
  }
}

TEST_P(Routes, ALaterRightSideMayNeedTheCarefulPathInPlace) {
  // Only the last right side finds the small singular value, after the others have been written.
  for (const Index n : {5, 20, 40}) {
    Array a = identity(n);
    const double step = is_single(dtype()) ? 16 : 1024;
    for (Index i = 0; i < 4; ++i) {
      a(i, i) = 1 / step;
      a(i, i + 1) = 1;
    }
    Array b = random().integers({n, 19}, 9);
    for (Index i = 1; i < 5; ++i) std::fill_n(&b(i, 0), 18, 0);
    b(4, 18) = 9;
    ASSERT_TRUE(solves({&solve_op(), {a, b}}, {.in_place = true}));
  }
}

TEST_P(Routes, LargeMatricesKeepTheirStatuses) {
  for (const Index n : share_of({512, 513})) {
    Array a = stack({identity(n), random().sparse_invertible(n), identity(n), identity(n)});
    a(n - 1, n - 1, 0) = 0;
    a(n - 1, 0, 2) = kNaN;
    for (Index i = 1; i < n; i += 2) {  // Pivots of eps.
      a(i - 1, i, 3) = a(i, i - 1, 3) = 1;
      a(i, i, 3) += epsilon(dtype());
    }
    for (const Op* op : {&inverse_op(), &solve_op()}) {
      EXPECT_TRUE(solves(random().problem_around(*op, a, 2), {.in_place = true},
                         {Status::singular, Status::ok, Status::non_finite, Status::singular}));
    }
  }
}

TEST_P(Routes, ASubnormalPivotBeforeAZeroOneIsSingular) {
  for (const Index n : {4, 30}) {
    Array a = filled({n, n}, 1);
    for (Index i = 0; i < n; ++i) a(i, 0) = a(i, 1) = i == 0 ? 1 : 0;
    a(1, 1) = smallest(dtype()) / 4;
    for (const Op* op : {&inverse_op(), &solve_op()}) {
      EXPECT_TRUE(solves(random().problem_around(*op, a), {}, {Status::singular}));
    }
  }
}

TEST_P(Routes, StatusesAreTheSameOnBothSidesOfTheRangeThatNeedsNoScaling) {
  const int edge = is_single(dtype()) ? 24 : 200;
  for (const Index n : {4, 11}) {
    Array dependent = random().integers({n, n}, 9);
    for (Index j = 0; j < n; ++j) dependent(n - 1, j) = dependent(0, j) + dependent(1, j);
    const Array a = stack({random().invertible({}, n), dependent});
    for (const int exponent : {-edge - 6, -edge + 4, edge - 6, edge + 4}) {
      for (const Op* op : {&inverse_op(), &solve_op()}) {
        const Problem problem = random().problem_around(*op, a.scaled(std::exp2(exponent)));
        for (const Arrangement arrangement : kPackedArrangements) {
          EXPECT_TRUE(solves(problem, {{arrangement}, true}, {Status::ok, Status::singular}))
              << exponent;
        }
      }
    }
  }
}

TEST_P(Routes, AFiniteSolutionSurvivesProductsThatOverflowUnscaled) {
  if (!is_single(dtype())) return;  // Double precision would need n = 280.
  constexpr Index kSize = 39;
  Array a = identity(kSize).scaled(0x1p20);
  Array b({kSize, 1});
  Array x({kSize, 1});
  b(kSize - 1, 0) = 0x1p20;
  for (Index i = 0; i < kSize; ++i) {
    if (i > 0) a(i - 1, i) = -0x1p23;
    x(i, 0) = std::exp2(3 * (kSize - 1 - i));
  }
  const Outcome outcome = run({&solve_op(), {a, b}, Singular::exact});
  EXPECT_EQ(outcome.statuses, Statuses{Status::ok});
  EXPECT_TRUE(is_near(outcome.output, x, kSize * epsilon(dtype())));
}

TEST_P(Routes, TheBoundOnWorkspaceCountsThatOfTheLibrary) {
  if (!tests_cuda()) return;
  const auto need = [&](Index n) {
    const View a(nullptr, dtype(), Layout(Shape{100, n, n}), ctx().device());
    return inverse_workspace_size(ctx(), a, a);
  };
  for (Index n = 513; n < 2000; n += 61) EXPECT_LT(need(n), std::size_t{264} << 20) << n;
  if (is_simulated()) {
    EXPECT_TRUE(refuses([&] { need(46340); }, "too large for cuSOLVER"));
  }
}

TEST_P(Routes, MoreRightSidesThanOneCallTakes) {
  const Array a = stack({diagonal({2, 4}), matrix({{0, 1}, {1, 1}})});
  const Array x = random().integers({2, 2, 65540}, 9);
  EXPECT_TRUE(is_near(run({&solve_op(), {a, multiply(a, x)}}).output, x));
}

TEST_P(Routes, ProductsAndFailuresPastTheFirstPartOfABatch) {
  constexpr Index kCount = 65535 + 70;
  const Array b = random().integers({kCount, 2, 1}, 9);
  Array a = diagonal({2, 2}).broadcast_to({kCount});
  for (const Arrangement arrangement : {Arrangement::row_major, Arrangement::interleaved}) {
    EXPECT_TRUE(is_near(run({&matvec_op(), {a, b}}, {{arrangement}}).output, b.scaled(2)));
  }
  a(1, 1, kCount - 3) = 0;
  try {
    StagedCall(ctx(), dtype(), {&solve_vector_op(), {a, b}}).run_without_status();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const NumericalError& error) {
    EXPECT_EQ(to_string(error.failures(), kCount), "1 of 65605 matrices failed: 65602 (singular)");
  }
}

TEST_P(Routes, ComplexValuesNeedBeAlignedOnlyLikeTheirParts) {
  const auto size = static_cast<Index>(size_of(dtype()));
  for (const Op* op : {&solve_op(), &matmul_op()}) {
    const Problem problem = random().problem(*op, {3}, 5, 5);
    const Layout layout(Shape{3, 5, 5});
    const Tensor memory = fenced_bytes(ctx(), (3 * layout.count() + 1) * size);
    const auto place = [&](Index number) {
      const Index shift = is_complex(dtype()) ? size / 2 : size;
      return View(memory.data_as<std::uint8_t>() + shift + number * layout.count() * size, dtype(),
                  layout, ctx().device());
    };
    for (const Index i : {0, 1}) copy(ctx(), operand(problem.inputs[i]).view(), place(i));

    // The workspace is measured without the addresses.
    const View unplaced(nullptr, dtype(), layout, ctx().device());
    const std::size_t bytes =
        workspace_size(ctx(), *op, std::array<ConstView, 2>{unplaced, unplaced}, {&unplaced, 1},
                       default_options(*op));
    const Tensor workspace = fenced_bytes(ctx(), static_cast<Index>(bytes));
    ctx().set_workspace({static_cast<std::byte*>(workspace.view().data()), bytes});
    const View output = place(2);
    apply(ctx(), *op, std::array<ConstView, 2>{place(0), place(1)}, {&output, 1},
          default_options(*op));

    Outcome outcome{Array(layout.shape()), Statuses(3, Status::ok)};
    const Operand packed = operand(outcome.output);
    copy(ctx(), output, packed.view());
    outcome.output.values() = packed.load();
    EXPECT_TRUE(is_right(problem, outcome, dtype()));
  }
}

}  // namespace
}  // namespace shoal::test
