#include <cmath>
#include <numbers>
#include <utility>

#include "tests/factor/support.hpp"

namespace shoal::test {
namespace {

using Lu = FactorTest;
SHOAL_TEST_ON_EVERY_TARGET(Lu);

const Options plain_lu = to_options(LuOptions{});
const Options plain_solve = to_options(LuSolveOptions{});

/// P L U, for one matrix.
Array product_of(const Array& factors, const Array& pivots) {
  const Index n = factors.rows();
  Array lower = identity(n);
  Array upper({n, n});
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) (i > j ? lower : upper)(i, j) = factors(i, j);
  }
  Array product = multiply(lower, upper);
  for (Index k = n - 1; k >= 0; --k) {
    const auto row = static_cast<Index>(pivots(k, 0).real()) - 1;
    if (row < k || row >= n) return filled({n, n}, kNaN);
    for (Index j = 0; j < n; ++j) std::swap(product(k, j), product(row, j));
  }
  return product;
}

void expect_factors_of(const Array& a, const Results& results, DType dtype) {
  for (Index i = 0; i < a.count(); ++i) {
    const Array product = product_of(results[0].matrix(i), results[1].matrix(i));
    EXPECT_LT(factor_ratio(a.matrix(i), product, dtype), kRatioLimit) << "matrix " << i;
  }
}

/// Random, with graded rows, ill-conditioned and tiny.
Array hard_matrices(Generator& random, Index n) {
  Array a = random.uniform({n > 64 ? 2 : count_for(n), n, n});
  for (Index i = 0; i < n * n; ++i)
    a(i / n, i % n, 1) *= std::pow(1e-12, static_cast<double>(i / n % 3));
  if (a.count() < 5) return a.rounded(random.dtype());
  a.set_matrix(2, random.invertible({}, n, 0.01 / epsilon(random.dtype())));
  a.set_matrix(3, a.matrix(3).scaled(smallest(random.dtype()) / epsilon(random.dtype())));
  return a.rounded(random.dtype());
}

TEST_P(Lu, FactorsAndSolvesWithSmallResiduals) {
  for (const Index n : sizes()) {
    SCOPED_TRACE(n);
    const Array a = hard_matrices(random(), n);
    const Results lu = call(lu_op(), {a}, plain_lu);
    expect_factors_of(a, lu, dtype());
    for (const Index columns : {1, 6, 70}) {
      if (columns == 70 && (n % 10 != 3 || is_simulated())) continue;
      const Array b = multiply(a, random().uniform({a.count(), n, columns})).rounded(dtype());
      const std::array transformed{a, a.transposed(), adjoint(a).transposed(), adjoint(a)};
      for (std::size_t t = 0; t < transformed.size(); ++t) {
        const Results x =
            call(columns == 1 ? lu_solve_vector_op() : lu_solve_op(), {lu[0], lu[1], b},
                 to_options(LuSolveOptions{.transform = static_cast<Transform>(t)}));
        EXPECT_EQ(x.statuses, lu.statuses);
        for (Index i = 0; i < a.count(); ++i) {
          if (lu.statuses[i] == Status::singular && i == 2) continue;
          EXPECT_LT(solve_ratio(transformed[t].matrix(i), b.matrix(i), x[0].matrix(i), dtype()),
                    kRatioLimit)
              << "transform " << t << ", " << columns << " columns, matrix " << i;
        }
      }
    }
  }
}

TEST_P(Lu, TakesTheLargestPivotToTheLastBitAndTheFirstOfEqualOnes) {
  for (const Index n : {4, 35, 101}) {
    // Step 0 moves row 0 to the end. In step 1 it ties with row 2, which now comes before it.
    Array a = identity(n);
    a(0, 0) = a(1, 1) = a(2, 2) = 0;
    a(n - 1, 0) = 2;
    a(0, 1) = a(2, 1) = a(1, 2) = a(0, n - 1) = 1;
    Array larger = a;
    larger(0, 1) = 1 + epsilon(dtype());
    const Results lu = call(lu_op(), {stack({a, larger})}, plain_lu);
    EXPECT_EQ(lu[1](0, 0, 0).real(), n);
    EXPECT_EQ(lu[1](1, 0, 0).real(), 3);
    EXPECT_EQ(lu[1](1, 0, 1).real(), n);
    expect_factors_of(stack({a, larger}), lu, dtype());
  }
}

TEST_P(Lu, KeepsLapacksOrderOfEqualPivotsThroughEveryPanel) {
  // Step 0 moves a row of ones from the top to the end, where it ties with the diagonal at each
  // step.
  for (const Index n : {Index{9}, tile_size()}) {
    Array a = identity(n);
    for (Index j = 0; j < n; ++j) a(n - 1, j) = j == 0 ? 2 : 0;
    for (Index j = 1; j < n; ++j) a(0, j) = 1;
    const Results lu = call(lu_op(), {a}, plain_lu);
    for (Index k = 0; k < n; ++k) EXPECT_EQ(lu[1](k, 0).real(), k == 0 ? n : k + 1) << k;
    expect_factors_of(a, lu, dtype());
  }
}

TEST_P(Lu, DeterminantsOfFullGroupsAreExactOverTheWholeRange) {
  const int limit = is_single(dtype()) ? 127 : 1023;
  for (const int exponent : {-limit - 20, 2 - limit, 5 - limit, 0, limit - 5, limit - 2}) {
    const int half = exponent / 2;
    const Array one = matrix({{0, std::ldexp(1.0, half)}, {std::ldexp(-1.5, exponent - half), 0}});
    const Array expected = filled({32, 1, 1}, std::ldexp(1.5, exponent));
    EXPECT_TRUE(is_near(call(det_op(), {one.broadcast_to({32})}, {})[0], expected)) << exponent;
  }
}

TEST_P(Lu, ConditionNumbersAreTheProductsOfTheNorms) {
  for (const Index n : {Index{2}, Index{7}, Index{19}, tile_size()}) {
    // Ones and a constant c beside them: the inverse holds the powers of -c.
    const Scalar c = is_complex(dtype()) ? Scalar(0.3, 0.4) : 0.5;
    Array a = identity(n);
    for (Index i = 1; i < n; ++i) a(i, i - 1) = c;
    const double expected = 1.5 * (2 - std::exp2(static_cast<double>(1 - n)));
    EXPECT_TRUE(is_near(call(cond_op(), {a.broadcast_to({3})}, {})[0], filled({3, 1, 1}, expected),
                        kRatioLimit * epsilon(dtype())))
        << n;
  }
}

TEST_P(Lu, ShiftsOnTheWayIn) {
  for (const Index n : {Index{4}, tile_size()}) {
    const Array jacobians = random().uniform({3, n, n}).rounded(dtype());
    const LuOptions options{.alpha = 1, .beta = {-0.25, is_complex(dtype()) ? 0.5 : 0}};
    Array shifted = jacobians.scaled(options.beta);
    for (Index i = 0; i < 3 * n; ++i) shifted(i % n, i % n, i / n) += 1;
    expect_factors_of(shifted, call(lu_op(), {jacobians}, to_options(options)), dtype());
  }
}

TEST_P(Lu, ReportsBadMatricesAndKeepsSingularFactors) {
  for (const Index n : {Index{4}, tile_size(), large_size()}) {
    if (n > tile_size() && is_simulated()) continue;
    const Array singular = embedded(matrix({{1, 2}, {2, 4}}), n);
    const Array a = stack({identity(n), singular, embedded(matrix({{1, kInfinity}, {0, 1}}), n),
                           embedded(matrix({{1, 0}, {kNaN, 1}}), n), identity(n)});
    const Results lu = call(lu_op(), {a}, plain_lu);
    const Statuses expected{0, Status::singular, Status::non_finite, Status::non_finite, 0};
    EXPECT_EQ(lu.statuses, expected);
    EXPECT_TRUE(is_near(product_of(lu[0].matrix(1), lu[1].matrix(1)), singular));
    EXPECT_TRUE(is_all_nan(lu[0].select({2, 3})));
    for (const Index columns : {0, 1, 2}) {
      const Results x =
          call(lu_solve_op(), {lu[0], lu[1], filled({5, n, columns}, 1)}, plain_solve);
      EXPECT_EQ(x.statuses, expected);
      EXPECT_TRUE(is_all_nan(x[0].select({1, 2, 3})));
      EXPECT_TRUE(is_near(x[0].select({0, 4}), filled({2, n, columns}, 1)));
    }
  }
}

TEST_P(Lu, SolveRefusesPivotsThatNoFactorisationGives) {
  for (const Index n : {Index{4}, tile_size()}) {
    const Results lu = call(lu_op(), {random().invertible({4}, n)}, plain_lu);
    Array pivots = lu[1];
    for (Index k = 0; k < n; ++k) pivots(k, 0, 0) -= 1;
    pivots(1, 0, 1) = 1 << 30;
    pivots(0, 0, 2) = -(1 << 30);
    for (const Transform transform : {Transform::none, Transform::transpose}) {
      const Results x = call(lu_solve_vector_op(), {lu[0], pivots, filled({4, n, 1}, 1)},
                             to_options(LuSolveOptions{.transform = transform}));
      EXPECT_EQ(x.statuses, (Statuses{Status::invalid_pivots, Status::invalid_pivots,
                                      Status::invalid_pivots, 0}));
    }
  }
}

TEST_P(Lu, DividesByASubnormalPivot) {
  for (const Index n : {Index{4}, tile_size()}) {
    const double tiny = smallest(dtype()) / 16;
    const Array a = embedded(matrix({{2, 1}, {1, 1}}), n).scaled(tiny);
    const Results lu = call(lu_op(), {a}, plain_lu);
    const Array ones = filled({n, 1}, 1);
    EXPECT_TRUE(
        is_near(call(lu_solve_op(), {lu[0], lu[1], multiply(a, ones)}, plain_solve)[0], ones));
  }
}

TEST_P(Lu, ResultsDoNotDependOnLayoutOrNeighbours) {
  for (const Index n : {Index{3}, Index{7}, tile_size()}) {
    Array a = random().invertible({n < 8 ? 19 : 3}, n);
    a(0, 1, 1) = kNaN;
    const Results lu = call(lu_op(), {a}, plain_lu);
    expect_independent_of_layout(lu_op(), {a}, plain_lu);
    for (const Op* op : {&slogdet_op(), &cond_op()}) expect_independent_of_layout(*op, {a}, {});
    expect_independent_of_layout(lu_solve_vector_op(),
                                 {lu[0], lu[1], random().uniform({a.count(), n, 1})}, plain_solve);
    expect_independent_of_layout(lu_solve_op(), {lu[0], lu[1], random().uniform({a.count(), n, 3})},
                                 to_options(LuSolveOptions{.transform = Transform::adjoint}));
  }
}

TEST_P(Lu, SolvesInStripsWithTheSameBitsAndStatuses) {
  if (tests_cuda()) return;
  constexpr Index kSize = 99;
  const Results lu = call(lu_op(), {random().uniform({4, kSize, kSize})}, plain_lu);
  Array factors = lu[0];
  factors(kSize - 1, kSize - 1, 1) = 0;
  factors(1, kSize - 2, 2) = kNaN;
  const std::vector<Array> inputs{factors, lu[1], random().uniform({4, kSize, 1})};
  EXPECT_EQ(call(lu_solve_vector_op(), inputs, plain_solve).statuses,
            (Statuses{0, Status::singular, Status::non_finite, 0}));
  for (const Transform transform : {Transform::none, Transform::adjoint}) {
    expect_independent_of_layout(lu_solve_vector_op(), inputs,
                                 to_options(LuSolveOptions{.transform = transform}));
  }
}

TEST_P(Lu, OneFactorisationServesABatchAndFailuresThrow) {
  for (const Index n : {Index{4}, tile_size()}) {
    const Array a = random().invertible({}, n).rounded(dtype());
    const Array b = random().uniform({3, n, 2}).rounded(dtype());
    const auto [factors, pivots] = lu(ctx(), operand(a).view());
    const Operand x = operand(b);
    lu_solve(ctx(), factors, pivots, x.view(), x.view());
    Array solutions = b;
    solutions.values() = x.load();
    EXPECT_LT(solve_ratio(a, b.matrix(2), solutions.matrix(2), dtype()), kRatioLimit);
    EXPECT_THROW(lu(ctx(), operand(Array({2, n, n})).view()), NumericalError);
  }
}

TEST_P(Lu, DeterminantsAreThoseOfKnownFactors) {
  for (const Index n : sizes()) {
    // Row exchanges and an orthogonal factor on each side leave the diagonal's product.
    const Array q = random().invertible({}, n, 1);
    std::vector<Scalar> values(n);
    Scalar product = 1;
    for (Index i = 0; i < n; ++i)
      product *= values[i] = random().sign() * (i % 2 == 0 ? 1.5 : 0.75);
    Array a = multiply(multiply(q, diagonal(values)), adjoint(q));
    for (Index j = 0; n > 1 && j < n; ++j) std::swap(a(0, j), a(n - 1, j));
    if (n > 1) product = -product;
    const double tolerance = kRatioLimit * static_cast<double>(n) * epsilon(dtype());
    EXPECT_TRUE(is_near(call(det_op(), {a}, {})[0], matrix({{product}}), tolerance)) << n;
    const Results split = call(slogdet_op(), {a}, {});
    EXPECT_TRUE(is_near(split[0].scaled(std::exp(split[1](0, 0))), matrix({{product}}), tolerance))
        << n;
  }
}

TEST_P(Lu, AHeavyColumnDoesNotMisleadADeterminant) {
  // Scaled by its own largest entry, the first row would win the first pivot.
  const double heavy = is_single(dtype()) ? 0x1p30 : 0x1p60;
  const Array a = matrix({{15, 1, 3}, {heavy, 1, 2}, {3 * heavy, 3, 1}});
  const Array expected = matrix({{5 * heavy - 75}});
  const double tolerance = kRatioLimit * epsilon(dtype());
  for (const Index n : {Index{3}, Index{7}, tile_size(), large_size()}) {
    for (const Array& turned : {embedded(a, n), adjoint(embedded(a, n))}) {
      EXPECT_TRUE(is_near(call(det_op(), {turned}, {})[0], expected, tolerance)) << n;
      const Results split = call(slogdet_op(), {turned}, {});
      EXPECT_TRUE(is_near(split[0], matrix({{1}}), tolerance)) << n;
      EXPECT_TRUE(is_near(split[1], matrix({{std::log(5 * heavy - 75)}}), tolerance)) << n;
    }
  }
}

TEST_P(Lu, ScalingBothSidesOfANearlySparseMatrixKeepsItsDeterminant) {
  const Index limit = is_single(dtype()) ? 20 : 100;
  const auto exponents = [&](Index n) {
    std::vector<int> values(n);  // They sum to 0.
    for (Index i = 0; i + 1 < n; i += 2) {
      values[i] = static_cast<int>(random().integer(-limit, limit));
      values[i + 1] = -values[i];
    }
    return values;
  };
  for (const Index n : {Index{4}, Index{12}, tile_size()}) {
    const Index count = n < tile_size() ? 40 : 4;
    Array plain = random().uniform({count, n, n}).scaled(epsilon(dtype())).rounded(dtype());
    Array scaled = plain;
    for (Index m = 0; m < count; ++m) {
      const Array sparse = random().sparse_invertible(n);
      const std::vector rows = exponents(n), cols = exponents(n);
      for (Index i = 0; i < n; ++i) {
        for (Index j = 0; j < n; ++j) {
          if (sparse(i, j) != 0.0) plain(i, j, m) = sparse(i, j) / 8.0;
          scaled(i, j, m) = plain(i, j, m) * std::ldexp(1.0, rows[i] + cols[j]);
        }
      }
    }
    // The fast kernels accept some cancellation.
    EXPECT_TRUE(is_near(call(det_op(), {scaled}, {})[0], call(det_op(), {plain}, {})[0],
                        static_cast<double>(n) * std::sqrt(epsilon(dtype()))))
        << n;
  }
}

TEST_P(Lu, DeterminantsKeepTheirRange) {
  const double large = is_single(dtype()) ? 0x1p100 : 0x1p1000;
  const double tolerance = 8 * epsilon(dtype());
  for (const Index n : {Index{4}, tile_size()}) {
    const Array a =
        stack({embedded(diagonal({large, large, 1 / large, 1 / large}), n),
               embedded(matrix({{large, large}, {1 / large, 2 / large}}), n),
               embedded(matrix({{large, 1 / large}, {large, 2 / large}}), n),
               embedded(matrix({{0, 1, 2}, {0, 3, 4}, {0, 5, 6}}), n),
               embedded(diagonal({1e-20, 1e-20, 1e-20}), n), embedded(diagonal({large, -large}), n),
               embedded(matrix({{1, kNaN}, {0, 1}}), n)});
    const Results det = call(det_op(), {a}, {});
    EXPECT_EQ(det.statuses, (Statuses{0, 0, 0, 0, 0, Status::non_finite, Status::non_finite}));
    for (Index i = 0; i < 4; ++i) EXPECT_EQ(det[0](0, 0, i), i < 3 ? 1.0 : 0.0) << i;
    const Results split = call(slogdet_op(), {a}, {});
    EXPECT_EQ(split.statuses, (Statuses{0, 0, 0, 0, 0, 0, Status::non_finite}));
    EXPECT_EQ(split[0](0, 0, 3), 0.0);
    EXPECT_EQ(split[1](0, 0, 3), -kInfinity);
    EXPECT_TRUE(is_near(split[0].select({4, 5}), stack({matrix({{1}}), matrix({{-1}})})));
    EXPECT_TRUE(is_near(split[1].matrix(4), matrix({{-60 * std::numbers::ln10}}), tolerance));
    EXPECT_TRUE(is_near(split[1].matrix(5), matrix({{2 * std::log(large)}}), tolerance));
    EXPECT_TRUE(is_all_nan(split[1].matrix(6)));
  }
  EXPECT_TRUE(is_near(call(det_op(), {Array({2, 0, 0})}, {})[0], filled({2, 1, 1}, 1)));
}

TEST_P(Lu, ConditionNumbersAreExactAtAnyScale) {
  for (Index n = 0; n < 4; ++n) {
    EXPECT_TRUE(is_near(call(cond_op(), {identity(n).scaled(4).broadcast_to({2})}, {})[0],
                        filled({2, 1, 1}, 1)));
  }
  for (const Index n : {Index{4}, tile_size(), large_size()}) {
    if (n > tile_size() && is_simulated()) continue;
    const Array known = embedded(matrix({{1, 2}, {3, 4}}), n);  // 6 times 3.5.
    const Array a =
        stack({known, known.scaled(smallest(dtype()) / 16), known.scaled(0.25 / smallest(dtype())),
               embedded(matrix({{1, 2}, {2, 4}}), n), embedded(matrix({{kInfinity}}), n)});
    const Results condition = call(cond_op(), {a}, {});
    EXPECT_EQ(condition.statuses, (Statuses{0, 0, 0, 0, Status::non_finite}));
    EXPECT_TRUE(
        is_near(condition[0].select({0, 1, 2}), filled({3, 1, 1}, 21), 21 * epsilon(dtype())));
    EXPECT_EQ(condition[0](0, 0, 3), kInfinity);
  }
}

TEST_P(Lu, PassesTheLibrariesLimitsOnACall) {
  if (dtype() != DType::float32) return;  // The limits do not depend on it.
  constexpr Index kCount = 65537;
  const Results lu = call(lu_op(), {matrix({{0, 2}, {4, 0}}).broadcast_to({kCount})}, plain_lu);
  EXPECT_TRUE(is_near(lu[0], diagonal({4, 2}).broadcast_to({kCount})));
  const Results x =
      call(lu_solve_op(), {lu[0].matrix(0), lu[1].matrix(0), filled({2, kCount}, 4)}, plain_solve);
  EXPECT_EQ(x[0](1, kCount - 1), 2.0);
  if (!tests_cuda() || GetParam().context.algorithm != Algorithm::vendor) return;
  const Array large = embedded(matrix({{1, 2}, {3, 4}}), 513);
  EXPECT_TRUE(is_near(call(det_op(), {large}, {})[0], matrix({{-2}}), 8 * epsilon(dtype())));
}

}  // namespace
}  // namespace shoal::test
