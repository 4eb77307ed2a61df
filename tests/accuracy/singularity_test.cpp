// A matrix that is singular to working precision is reported; one that is badly scaled is not.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/support/fixture.hpp"
#include "tests/support/oracle.hpp"

namespace shoal::test {
namespace {

constexpr std::array<Index, 14> kSizes{2, 3, 4, 5, 6, 8, 11, 16, 20, 25, 32, 47, 100, 257};

Index samples_for(Index n) {
  return std::clamp<Index>((is_simulated() ? 3000 : 30000) / (n * n), 2,
                           is_simulated() ? 100 : 400);
}

Array batch_of(Index count, const std::function<Array()>& make) {
  std::vector<Array> matrices;
  matrices.reserve(count);
  for (Index i = 0; i < count; ++i) matrices.push_back(make());
  return stack(matrices);
}

/// Replaces one row with a combination of two others, or of the only other.
Array with_dependent_row(Generator& random, Array a) {
  const std::vector<Index> rows = random.shuffled_indices(a.rows());
  const Array weights = random.integers({1, 2}, 2);
  for (Index j = 0; j < a.columns(); ++j) {
    a(rows[0], j) = weights(0, 0) * a(rows[1], j) + weights(0, 1) * a(rows.back(), j);
  }
  return random.integer(0, 1) == 0 ? a : a.transposed();
}

class RankDeficient : public OpTest {
 protected:
  /// The test for singularity is not a proof, so each op may miss the given share.
  void expect_reported(const std::function<Array(Index)>& make, double share_for_inverse = 0,
                       double share_for_solve = 0) {
    std::vector<Array> batches;
    Index total = 0;
    for (const Index n : share_of(kSizes)) {
      batches.push_back(batch_of(samples_for(n), [&] { return make(n); }));
      total += batches.back().count();
    }
    const auto check = [&](const std::string& name, const Op& op, double right_side, double share) {
      Index missed = 0;
      testing::Message where;
      for (const Array& a : batches) {
        Problem problem = random().problem_around(op, a);
        if (problem.inputs.size() > 1) problem.inputs[1] = problem.inputs[1].scaled(right_side);
        const Statuses statuses = run(problem).statuses;
        const Index misses = a.count() - std::ranges::count(statuses, Status::singular);
        if (misses > 0) {
          where << ' ' << misses << " at n = " << a.rows() << ", "
                << std::ranges::count(statuses, Status::ok) << " of them as ok";
        }
        missed += misses;
      }
      EXPECT_LE(missed, std::llround(share * static_cast<double>(total)))
          << name << " missed" << where;
      RecordProperty("missed_by_" + name, std::to_string(missed) + " of " + std::to_string(total));
    };
    check("inverse", inverse_op(), 1, share_for_inverse);
    check("solve", solve_vector_op(), 1, share_for_solve);
    // Here no huge solution gives the matrix away.
    check("solve_for_zero", solve_vector_op(), 0, share_for_solve);
  }

  /// One short of full, where that is cheap to build.
  Index low_rank(Index n) {
    return n <= 47 && random().integer(0, 1) == 0 ? n - 1
                                                  : random().integer(1, std::min<Index>(n - 1, 20));
  }
};
SHOAL_TEST_ON_EVERY_TARGET(RankDeficient);

TEST_P(RankDeficient, DenseProductsRoundedToTheDtype) {
  expect_reported([&](Index n) {
    const Index rank = low_rank(n);
    const Array left = random().uniform({n, rank});
    return multiply(left, random().uniform({rank, n}));
  });
}

TEST_P(RankDeficient, IntegerProducts) {
  expect_reported([&](Index n) {
    const Index rank = low_rank(n);
    const Array left = random().integers({n, rank}, 9);
    return multiply(left, random().integers({rank, n}, 9));
  });
}

TEST_P(RankDeficient, DenseIntegersWithOneDependentLine) {
  expect_reported(
      [&](Index n) { return with_dependent_row(random(), random().integers({n, n}, 99)); });
}

TEST_P(RankDeficient, LargeDenseIntegersWithOneDependentLine) {
  // Rounding noise grows with n, and lets such a matrix pass for one that is only ill-conditioned.
  const Index n = large_size();
  const Index count = is_simulated() ? 3 : n > kLargestOwnFactor ? 10 : 40;
  const Array a =
      batch_of(count, [&] { return with_dependent_row(random(), random().integers({n, n}, 99)); });
  for (const Op* op : {&inverse_op(), &solve_vector_op()}) {
    EXPECT_EQ(run(random().problem_around(*op, a)).statuses, Statuses(count, Status::singular))
        << op->name;
  }
}

TEST_P(RankDeficient, ZeroColumnsAsInLapacksTests) {
  expect_reported([&](Index n) {
    Array a = random().uniform({n, n});
    const Index first = std::array{Index{0}, n - 1, n / 2}.at(random().integer(0, 2));
    for (Index i = 0; i < n; ++i) std::fill_n(&a(i, first), first == 0 ? 1 : n - first, 0);
    return a;
  });
}

TEST_P(RankDeficient, SparseIntegersWithOneDependentLine) {
  expect_reported(
      [&](Index n) { return with_dependent_row(random(), random().sparse_invertible(n)); }, 0.0006,
      0.04);
}

class Scaled : public OpTest {
 protected:
  enum class Sides : std::uint8_t { rows, columns, both };

  /// Scales well-conditioned matrices by powers of two, which is exact, and judges the results with
  /// the scaling undone. A norm of the scaled matrix would hide any error.
  void expect_accurate(Sides sides, const std::function<Array(Index)>& make,
                       double limit = kRatioLimit) {
    for (const Index n : share_of(kSizes)) {
      const Array plain =
          batch_of(samples_for(n) / 4 + 1, [&] { return make(n); }).rounded(dtype());
      const Array rows = wild_scales({plain.count(), n, 1}, sides != Sides::columns);
      const Array columns = wild_scales({plain.count(), n, 1}, sides != Sides::rows);
      for (const Op* op : solvers()) {
        const Problem problem = random().problem_around(*op, plain);
        Problem scaled = problem;
        for (Array& input : scaled.inputs) input = by_row(input, rows);
        scaled.inputs[0] = by_column(scaled.inputs[0], columns);
        Outcome outcome = run(scaled);
        outcome.output = by_row(outcome.output, columns);
        if (op == &inverse_op()) outcome.output = by_column(outcome.output, rows);
        EXPECT_EQ(outcome.statuses, Statuses(plain.count(), Status::ok)) << problem;
        const Array b = problem.inputs.back().rounded(dtype());
        for (Index m = 0; m < plain.count(); ++m) {
          const Array a = plain.matrix(m), x = outcome.output.matrix(m);
          EXPECT_LT(op == &inverse_op() ? inverse_ratio(a, x, dtype())
                                        : solve_ratio(a, b.matrix(m), x, dtype()),
                    limit)
              << problem << ", matrix " << m;
        }
      }
    }
  }

  Array dense(Index n) { return random().invertible({}, n); }
  Array sparse(Index n) { return random().sparse_invertible(n); }

 private:
  static Array by_row(Array a, const Array& scales) {
    for (Index row = 0; row < a.count() * a.rows(); ++row) {
      for (Index j = 0; j < a.columns(); ++j) a(row, j) *= scales(row, 0);
    }
    return a;
  }

  static Array by_column(const Array& a, const Array& scales) {
    return by_row(a.transposed(), scales).transposed();
  }

  /// To 1e15 either way in single precision, and 1e135 in double. All 1 unless `wanted`.
  Array wild_scales(const Shape& shape, bool wanted) {
    const Index limit = !wanted ? 0 : is_single(dtype()) ? 50 : 450;
    Array scales(shape);
    for (Scalar& scale : scales.values()) {
      scale = std::ldexp(1.0, static_cast<int>(random().integer(-limit, limit)));
    }
    return scales;
  }
};
SHOAL_TEST_ON_EVERY_TARGET(Scaled);

TEST_P(Scaled, DenseRows) {
  expect_accurate(Sides::rows, [&](Index n) { return dense(n); });
}
TEST_P(Scaled, SparseRows) {
  expect_accurate(Sides::rows, [&](Index n) { return sparse(n); });
}
TEST_P(Scaled, DenseColumns) {
  expect_accurate(Sides::columns, [&](Index n) { return dense(n); });
}
TEST_P(Scaled, SparseColumns) {
  expect_accurate(Sides::columns, [&](Index n) { return sparse(n); });
}

TEST_P(Scaled, DenseRowsAndColumns) {
  expect_accurate(Sides::both, [&](Index n) { return dense(n); });
}
TEST_P(Scaled, SparseRowsAndColumns) {
  // Zeros can hide which of the sides was scaled, and a poorer choice of pivots costs some bits.
  expect_accurate(Sides::both, [&](Index n) { return sparse(n); }, 1000);
}

TEST_P(Scaled, AnEntryThatIsTinyInItsRowAndItsColumnStillCounts) {
  const double unit = is_single(dtype()) ? 0x1p40 : 0x1p400;
  for (const Index n : sizes_of_every_kernel()) {
    if (n < 3) continue;
    Array a = identity(n);
    Array b({n, 1});
    Array x({n, 1});
    const Array plain = matrix({{8, 0, -2}, {1, 8, 0}, {0, 0, 8}});
    const std::array rows{unit, 1 / unit, unit};
    const std::array columns{1 / unit, unit, unit};
    for (const Index i : {0, 1, 2}) {
      x(i, 0) = 1 / columns.at(i);
      for (const Index j : {0, 1, 2}) {
        a(i, j) = plain(i, j) * rows.at(i) * columns.at(j);
        b(i, 0) += plain(i, j) * rows.at(i);
      }
    }
    EXPECT_TRUE(is_near(run({&solve_op(), {a, b}}).output, x, 16 * epsilon(dtype()))) << n;
  }
}

TEST_P(Scaled, ALastPivotWithNoReciprocalGivesNoWrongSolution) {
  const Index n = large_size() - 1;
  const double tiny = 64 * smallest(dtype()) * epsilon(dtype());
  Array a = identity(n);
  a(n - 3, n - 2) = a(n - 2, n - 1) = a(n - 1, n - 3) = a(n - 1, n - 2) = 1;
  a(n - 1, n - 1) = tiny;
  Array b({n, 1});
  b(n - 1, 0) = 0x1p-100;
  const Outcome outcome = run({&solve_op(), {a, b}, Singular::exact});
  if (outcome.statuses[0] == Status::ok) {
    EXPECT_NEAR(outcome.output(n - 1, 0).real() * tiny * 0x1p100, 1, 0.1);
  } else {
    EXPECT_TRUE(std::isnan(outcome.output(n - 1, 0).real()));
  }
}

TEST_P(Scaled, RightSidesOfVeryDifferentSizes) {
  for (const Index n : share_of(kSizes)) {
    Problem problem = random().problem(solve_op(), {2}, n, 3);
    const double tiny = smallest(dtype()) / epsilon(dtype());
    for (Index row = 0; row < 2 * n; ++row) {
      problem.inputs[1](row, 0) *= tiny;
      problem.inputs[1](row, 2) /= tiny;
    }
    EXPECT_TRUE(solves(problem));
  }
}

TEST_P(Scaled, EntriesSpanMoreThanTheRangeOfTheDtype) {
  const double big = is_single(dtype()) ? 1e30 : 1e300;
  const double small = 1 / big;
  const double tolerance = 16 * epsilon(dtype());
  for (const Index n : sizes_of_every_kernel()) {
    if (n == 1) continue;
    // A 2 by 2 matrix in the corners of the identity.
    const auto embed = [&](const Array& block) {
      Array a = identity(n);
      for (const Index i : {0, 1}) {
        for (const Index j : {0, 1}) a(i * (n - 1), j * (n - 1)) = block(i, j);
      }
      return a;
    };
    const Array columns = embed(matrix({{big, small}, {big, 2 * small}}));
    const Array inverse = embed(matrix({{2 * small, -small}, {-big, big}}));
    const Array a = stack({columns, columns.transposed(), embed(diagonal({small, big}))});
    const Array x = stack({inverse, inverse.transposed(), embed(diagonal({big, small}))});
    EXPECT_TRUE(is_near(run({&inverse_op(), {a}}).output, x, tolerance)) << "n = " << n;
    EXPECT_TRUE(is_near(run({&solve_op(), {a, identity(n)}}).output, x, tolerance)) << "n = " << n;
  }
}

}  // namespace
}  // namespace shoal::test
