#include <array>
#include <cmath>
#include <vector>

#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

constexpr std::array kTransforms{Transform::none, Transform::transpose, Transform::conjugate,
                                 Transform::adjoint};

/// (m, k) times (k, n).
struct Extents {
  Index m;
  Index k;
  Index n;
};

class Matmul : public OpTest {
 protected:
  /// The output starts as NaN where beta is 0.
  Problem product(const Op& op, Index count, Extents extents, const MatmulOptions& options = {}) {
    const auto factor = [&](Index rows, Index columns, Transform transform) {
      const bool flips = transform == Transform::transpose || transform == Transform::adjoint;
      return random().uniform(flips ? Shape{count, columns, rows} : Shape{count, rows, columns});
    };
    const auto [m, k, n] = extents;
    return {.op = &op,
            .inputs = {factor(m, k, options.transform_a), factor(k, n, options.transform_b)},
            .product = options,
            .old_output = options.beta == 0.0 ? filled({count, m, n}, {kNaN, kNaN})
                                              : random().uniform({count, m, n})};
  }

  static Scalar scalar(double real, double imaginary) {
    return {real, is_complex(dtype()) ? imaginary : 0};
  }

  MatmulOptions any_options() {
    const std::array values{Scalar(0), Scalar(1), Scalar(-1), scalar(0.75, -1.5), scalar(1, 2)};
    return {values.at(random().integer(1, 4)), values.at(random().integer(0, 4)),
            kTransforms.at(random().integer(0, 3)), kTransforms.at(random().integer(0, 3))};
  }

  /// Half of them have one packed arrangement throughout.
  Placement any_placement() {
    const auto any = [&] {
      return kArrangements.at(random().integer(0, kArrangements.size() - 1));
    };
    Placement placement{{any(), any(), any()}};
    if (random().integer(0, 1) == 0) {
      placement.arrangements = {kPackedArrangements.at(random().integer(0, 2))};
    }
    placement.fence = random().integer(0, 3) == 0 ? Fence::before : Fence::after;
    return placement;
  }
};
SHOAL_TEST_ON_EVERY_TARGET(Matmul);

TEST_P(Matmul, CoversEveryTileTail) {
  for (const Index m : share_of(sizes_to(13))) {
    for (Index n = 1; n <= 67; ++n) {
      const Index k = random().integer(1, 9);
      ASSERT_TRUE(solves(product(matmul_op(), 2, {m, k, n})));
      ASSERT_TRUE(solves(product(matmul_op(), 2, {n, k, m}, {.alpha = 2, .beta = scalar(-1, 1)}),
                         {{Arrangement::column_major}}));
    }
  }
}

TEST_P(Matmul, TakesEverySquareSize) {
  for (Index n = 1; n <= 40; ++n) {
    for (const Arrangement arrangement : kPackedArrangements) {
      ASSERT_TRUE(solves(product(matmul_op(), count_for(n), {n, n, n}), {{arrangement}}));
      ASSERT_TRUE(solves(product(matvec_op(), count_for(n), {n, n, 1}), {{arrangement}}));
    }
  }
}

TEST_P(Matmul, AppliesEveryPairOfTransforms) {
  for (const Transform of_a : kTransforms) {
    for (const Transform of_b : kTransforms) {
      const MatmulOptions options{scalar(0.75, -1.5), scalar(-2, 0.5), of_a, of_b};
      for (const Arrangement arrangement : kPackedArrangements) {
        for (const Extents extents : {Extents{3, 3, 3}, Extents{2, 4, 3}, Extents{9, 5, 19}}) {
          ASSERT_TRUE(solves(product(matmul_op(), 19, extents, options), {{arrangement}}));
        }
      }
    }
  }
}

TEST_P(Matmul, TakesRandomShapesOptionsAndLayouts) {
  for (int trial = 0; trial < 600; ++trial) {
    const Index limit = std::array{3, 6, 20, 40}.at(trial % 4);
    const auto extent = [&] { return random().integer(1, limit); };
    const Index count = random().integer(1, count_for(limit));
    ASSERT_TRUE(solves(product(matmul_op(), count, {extent(), extent(), extent()}, any_options()),
                       any_placement()));
    MatmulOptions options = any_options();
    options.transform_b = Transform::none;
    ASSERT_TRUE(
        solves(product(matvec_op(), count, {extent(), extent(), 1}, options), any_placement()));
  }
}

TEST_P(Matmul, GivesTheSameBitsInEveryLayoutWithAnyOptions) {
  for (int trial = 0; trial < 200; ++trial) {
    const auto extent = [&] { return random().integer(1, trial % 2 == 0 ? 4 : 14); };
    const Problem problem = product(matmul_op(), 17, {extent(), extent(), extent()}, any_options());
    const Outcome expected = run(problem);
    for (const Placement& placement : {Placement{{Arrangement::interleaved}}, any_placement()}) {
      ASSERT_TRUE(agree(problem, run(problem, placement), expected)) << placement;
    }
  }
}

TEST_P(Matmul, ShortVectorsShareARegisterWithTheSameBits) {
  for (Index m = 1; m <= 12; ++m) {
    for (Index k = 1; k <= 12; ++k) {
      MatmulOptions options = any_options();
      options.transform_b = Transform::none;
      const Problem problem = product(matvec_op(), random().integer(2, 17), {m, k, 1}, options);
      const Outcome expected = run(problem, {{Arrangement::interleaved}});
      for (const Arrangement arrangement : {Arrangement::row_major, Arrangement::column_major}) {
        ASSERT_TRUE(agree(problem, run(problem, {{arrangement}}), expected)) << arrangement;
      }
    }
  }
}

TEST_P(Matmul, TakesLargeAndLopsidedShapes) {
  for (const Extents extents : {Extents{300, 5, 7}, Extents{5, 1025, 7}, Extents{7, 5, 1025},
                                Extents{1, 600, 1}, Extents{260, 1, 259}, Extents{3, 270, 260}}) {
    for (int trial = 0; trial < 8; ++trial) {
      ASSERT_TRUE(solves(product(matmul_op(), 2, extents, any_options()), any_placement()));
    }
  }
  for (const Transform transform : kTransforms) {
    const MatmulOptions options{scalar(2, 1), scalar(1, -1), transform};
    ASSERT_TRUE(solves(product(matvec_op(), 2, {300, 270, 1}, options), any_placement()));
  }
  ASSERT_TRUE(solves(product(matmul_op(), 2, {89, 128, 97}, any_options())));
}

TEST_P(Matmul, IsRightOnBothSidesOfTheSwitchToBlas) {
  // The oracle skips the zeros of b, which keeps it quick at these sizes.
  for (const Index n : {kLargestOwnProduct, kLargestOwnProduct + 1}) {
    for (int trial = 0; trial < 6; ++trial) {
      Problem problem = product(matmul_op(), 1, {n + trial / 2, n, n}, any_options());
      problem.inputs[1] = random().sparse_invertible(n);
      ASSERT_TRUE(solves(problem, any_placement()));
    }
  }
}

TEST_P(Matmul, ReadsNothingPastTheEndOfALongVector) {
  for (const Index m : {258, 259, 260, 261}) {
    for (const Index k : {1, 5}) {
      ASSERT_TRUE(
          solves(product(matvec_op(), 1, {m, k, 1}, {.beta = 2}), {{Arrangement::column_major}}));
    }
  }
}

TEST_P(Matmul, KeepsFullPrecision) {
  for (const Index n : {Index{1}, Index{64}, kLargestOwnProduct + 1}) {
    const Array a = filled({n, n}, 1024.5);
    EXPECT_TRUE(is_near(run({&matmul_op(), {a, identity(n)}}).output, a));
  }
}

TEST_P(Matmul, BroadcastsOneMatrix) {
  const Array a = matrix({{1, 2}, {3, 4}});
  const Array b = stack({identity(2), matrix({{0, 1}, {1, 0}})});
  const Array c = stack({a, matrix({{2, 1}, {4, 3}})});
  EXPECT_TRUE(is_near(run({&matmul_op(), {a, b}}).output, c));
  const Placement zero_stride{{Arrangement::repeated_batch, Arrangement::row_major}};
  EXPECT_TRUE(is_near(run({&matmul_op(), {a.broadcast_to({2}), b}}, zero_stride).output, c));
}

TEST_P(Matmul, AnEmptySumIsZero) {
  for (const Arrangement arrangement : kPackedArrangements) {
    for (const Extents extents : {Extents{1, 0, 3}, Extents{20, 0, 21}, Extents{260, 0, 260}}) {
      EXPECT_TRUE(is_near(run(product(matmul_op(), 2, extents), {{arrangement}}).output,
                          Array({2, extents.m, extents.n})));
      EXPECT_TRUE(solves(product(matmul_op(), 2, extents, {.beta = 3}), {{arrangement}}));
    }
  }
}

TEST_P(Matmul, ZeroAlphaLeavesTheFactorsUnread) {
  for (const Index n : {Index{3}, Index{20}, kLargestOwnProduct + 1}) {
    for (const Scalar beta : {Scalar(0), Scalar(1), scalar(-2, 1)}) {
      Problem problem = product(matmul_op(), count_for(n), {n, n, n}, {.alpha = 0, .beta = beta});
      for (Array& factor : problem.inputs) factor = factor.scaled(kNaN);
      EXPECT_TRUE(solves(problem, any_placement()));
    }
  }
}

TEST_P(Matmul, NaNReachesItsOwnRowAndColumnOnly) {
  for (const Index n : sizes_of_every_kernel()) {
    for (const Arrangement arrangement : kPackedArrangements) {
      // Times zero, which a kernel might be tempted to skip.
      Problem problem{&matmul_op(), {Array({3, n, n}), Array({3, n, n})}};
      problem.inputs[0](n - 1, 0, 1) = kNaN;
      problem.inputs[1](n - 1, 0, 1) = kInfinity;
      Array expected({3, n, n});
      for (Index i = 0; i < n; ++i) expected(n - 1, i, 1) = expected(i, 0, 1) = 1;
      Array marks = run(problem, {{arrangement}}).output;
      for (Scalar& value : marks.values()) value = std::isnan(value.real()) ? 1 : 2.0 * value;
      ASSERT_TRUE(is_near(marks, expected)) << problem << ' ' << arrangement;
    }
  }
}

TEST_P(Matmul, TypedFormsMatchTheCallByName) {
  const MatmulOptions options{.alpha = 2, .transform_a = Transform::adjoint};
  const Problem problem = product(matmul_op(), 5, {6, 4, 1}, options);
  const Operand a = operand(problem.inputs[0]);
  const Operand b = operand(problem.inputs[1]);
  const auto vectors = [](const Operand& columns) {
    const View& all = columns.view();
    return View(all.data(), dtype(), Layout(all.shape().axes(0, 2)), all.device());
  };
  const Array zeros({5, 6, 1});
  const std::array c{operand(zeros), operand(zeros), operand(zeros), operand(zeros)};
  const MatvecOptions for_vectors{.alpha = 2, .transform_a = Transform::adjoint};

  matmul(ctx(), a.view(), b.view(), c[0].view(), options);
  copy(ctx(), matmul(ctx(), a.view(), b.view(), options), c[1].view());
  matvec(ctx(), a.view(), vectors(b), vectors(c[2]), for_vectors);
  copy(ctx(), matvec(ctx(), a.view(), vectors(b), for_vectors), vectors(c[3]));
  for (const Operand& result : c) EXPECT_EQ(result.load(), run(problem).output.values());
  EXPECT_EQ(matvec_workspace_size(ctx(), a.view(), vectors(b), vectors(c[2]), for_vectors),
            StagedCall(ctx(), dtype(), problem).workspace_size());
}

}  // namespace
}  // namespace shoal::test
