#include <cmath>

#include "tests/factor/support.hpp"

namespace shoal::test {
namespace {

using Cholesky = FactorTest;
SHOAL_TEST_ON_EVERY_TARGET(Cholesky);

/// Exactly Hermitian.
Array definite(Generator& random, Index count, Index n, double condition) {
  const Array root = random.invertible({count}, n, std::sqrt(condition));
  Array a = multiply(root, adjoint(root)).rounded(random.dtype());
  for (Index m = 0; m < count; ++m) {
    for (Index i = 0; i < n; ++i) {
      a(i, i, m) = a(i, i, m).real();
      for (Index j = 0; j < i; ++j) a(j, i, m) = std::conj(a(i, j, m));
    }
  }
  return a;
}

Array with_other_triangle(Array a, bool upper, Scalar value) {
  for (Index m = 0; m < a.count(); ++m) {
    for (Index i = 0; i < a.rows(); ++i) {
      for (Index j = 0; j < i; ++j) (upper ? a(i, j, m) : a(j, i, m)) = value;
    }
  }
  return a;
}

TEST_P(Cholesky, FactorsSolvesAndInvertsFromOneTriangle) {
  for (const Index n : sizes()) {
    Array a = definite(random(), n > 64 ? 2 : count_for(n), n, is_single(dtype()) ? 1e4 : 1e12);
    for (Index i = 0; i < n * n; ++i)
      a(i / n, i % n, 1) *= std::exp2(-20.0 * static_cast<double>(i / n % 3 + i % n % 3));
    for (const bool upper : {false, true}) {
      SCOPED_TRACE(testing::Message() << "n = " << n << ", upper = " << upper);
      Array given = with_other_triangle(a, upper, kNaN);
      given(0, 0).imag(kNaN);
      const Options options = to_options(CholeskyOptions{.upper = upper});
      const Array factor = call(cholesky_op(), {given}, options)[0];
      EXPECT_TRUE(is_near(factor, with_other_triangle(factor, upper, 0)));
      const Array product =
          upper ? multiply(adjoint(factor), factor) : multiply(factor, adjoint(factor));
      const Array inverse = call(definite_inverse_op(), {given}, options)[0];
      EXPECT_TRUE(is_near(inverse, adjoint(inverse)));
      for (Index i = 0; i < a.count(); ++i) {
        EXPECT_LT(factor_ratio(a.matrix(i), product.matrix(i), dtype()), kRatioLimit) << i;
        EXPECT_LT(inverse_ratio(a.matrix(i), inverse.matrix(i), dtype()), kRatioLimit) << i;
      }
      for (const Index columns : {1, 6, 70}) {
        if (columns == 70 && (n % 10 != 3 || is_simulated())) continue;
        const Array b = random().uniform({a.count(), n, columns}).rounded(dtype());
        const Array x = call(columns == 1 ? cholesky_solve_vector_op() : cholesky_solve_op(),
                             {with_other_triangle(factor, upper, kNaN), b},
                             to_options(CholeskySolveOptions{.upper = upper}))[0];
        for (Index i = 0; i < a.count(); ++i) {
          EXPECT_LT(solve_ratio(a.matrix(i), b.matrix(i), x.matrix(i), dtype()), kRatioLimit)
              << columns << " columns, matrix " << i;
        }
      }
    }
  }
}

TEST_P(Cholesky, GivesTheExactFactorOfASmallExample) {
  const Results factor = call(cholesky_op(), {matrix({{4, 2}, {kNaN, 10}})},
                              to_options(CholeskyOptions{.upper = true}));
  EXPECT_TRUE(is_near(factor[0], matrix({{2, 1}, {0, 3}})));
}

TEST_P(Cholesky, ReportsEachKindOfBadMatrix) {
  for (const Index n : {Index{4}, tile_size(), large_size()}) {
    if (n > tile_size() && is_simulated()) continue;
    const Array a =
        stack({identity(n), embedded(matrix({{1, 2}, {2, 1}}), n),
               embedded(matrix({{1, 1}, {1, 1}}), n), filled({n, n}, kNaN),
               embedded(matrix({{1, 0}, {kInfinity, 1}}), n), embedded(matrix({{kInfinity}}), n),
               embedded(matrix({{1, 1}, {1, 1 + epsilon(dtype())}}), n),
               embedded(diagonal({1e-30, 1, 1e30}), n)});
    for (const Op* op : {&cholesky_op(), &definite_inverse_op()}) {
      Statuses expected{0, 2, 2, 3, 3, 3, Status::singular, 0};
      const Results results = call(*op, {a}, to_options(CholeskyOptions{}));
      EXPECT_EQ(results.statuses, expected) << op->name << ", n = " << n;
      EXPECT_TRUE(is_near(results[0].matrix(0), identity(n)));
      EXPECT_TRUE(is_all_nan(results[0].select({1, 2, 3, 4, 5, 6})));
      expected[6] = Status::ok;
      EXPECT_EQ(call(*op, {a}, to_options(CholeskyOptions{.singular = Singular::exact})).statuses,
                expected);
    }
  }
}

TEST_P(Cholesky, InverseReportsRankDeficientMatrices) {
  for (const Index n : {Index{3}, Index{8}, tile_size()}) {
    const Array root = random().integers({count_for(n), n, n - 1}, 9);
    for (const int status :
         call(definite_inverse_op(), {multiply(root, adjoint(root))}, to_options(CholeskyOptions{}))
             .statuses) {
      EXPECT_TRUE(status == Status::singular || status == Status::not_positive_definite) << n;
    }
  }
}

TEST_P(Cholesky, SolveReportsBadFactorsAndSides) {
  for (const Index n : {Index{4}, tile_size()}) {
    const Array factors =
        stack({identity(n), embedded(matrix({{0}}), n), embedded(matrix({{kInfinity}}), n),
               embedded(matrix({{1, 0}, {kNaN, 1}}), n), identity(n)});
    for (const Index columns : {1, 2}) {
      Array b = filled({5, n, columns}, 1);
      b(n - 1, columns - 1, 4) = kInfinity;
      const Results x = call(cholesky_solve_op(), {factors, b}, to_options(CholeskySolveOptions{}));
      EXPECT_EQ(x.statuses, (Statuses{0, Status::singular, 3, 3, 3}));
    }
  }
}

TEST_P(Cholesky, ResultsDoNotDependOnLayoutOrNeighbours) {
  for (const Index n : {Index{3}, Index{7}, tile_size()}) {
    Array a = definite(random(), n < 8 ? 19 : 3, n, 10);
    a(1, 1, 1) = -1;
    const bool upper = n == 7;
    const Options options = to_options(CholeskyOptions{.upper = upper});
    expect_independent_of_layout(cholesky_op(), {a}, options);
    expect_independent_of_layout(definite_inverse_op(), {a}, options);
    expect_independent_of_layout(
        cholesky_solve_op(),
        {call(cholesky_op(), {a}, options)[0], random().uniform({a.count(), n, 2})},
        to_options(CholeskySolveOptions{.upper = upper}));
  }
}

}  // namespace
}  // namespace shoal::test
