// The same bits however the work is split.

#include <algorithm>
#include <numeric>
#include <vector>

#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

class Splitting : public OpTest {
 protected:
  void SetUp() override {
    if (GetParam().context.algorithm == Algorithm::vendor)
      GTEST_SKIP() << "it promises accuracy only";
  }
  /// Matrices that take different paths through a kernel: plain, needing row scaling, doubtful,
  /// singular and non-finite. A path chosen for a whole SIMD group would show in its neighbours.
  Problem varied_problem(const Op& op, Index count, Index n) {
    Array a = random().uniform({count, n, n});
    for (Index index = 0; index < count; ++index) {
      const Index kind = random().integer(0, 11);
      if (kind == 0) a.set_matrix(index, random().invertible({}, n, 0.05 / epsilon(dtype())));
      if (kind == 1) a.set_matrix(index, filled({n, n}, 1));
      if (kind == 2) a(0, n - 1, index) = kNaN;
      if (kind == 3) a.set_matrix(index, random().permutation(n));
      if (kind == 4) a.set_matrix(index, a.matrix(index).scaled(smallest(dtype()) * 1e6));
      if (kind == 5 || kind == 6) {
        for (Index j = 0; j < n; ++j) a(n / 2, j, index) *= kind == 5 ? 1e12 : 0.03;
      }
    }
    Problem problem = random().problem_around(op, a, n % 2 == 0 ? n : 2);
    problem.product.alpha = 0.3;
    return problem;
  }

  /// Runs some of the matrices on their own, and compares with their results in the whole batch.
  void expect_part_matches(Problem problem, const Outcome& whole, const std::vector<Index>& indices,
                           Arrangement arrangement) {
    for (Array& input : problem.inputs) input = input.select(indices);
    Statuses statuses;
    for (const Index index : indices) statuses.push_back(whole.statuses[index]);
    const Outcome part = run(problem, {{arrangement}});
    ASSERT_EQ(part.statuses, statuses) << problem << ' ' << arrangement;
    ASSERT_TRUE(same_bits(part.output, whole.output.select(indices)))
        << problem << ' ' << arrangement;
  }
};
SHOAL_TEST_ON_EVERY_TARGET(Splitting);

TEST_P(Splitting, BatchSizePositionAndNeighboursDoNotMatter) {
  std::vector<Index> sizes(26);
  std::iota(sizes.begin(), sizes.end(), 1);
  sizes.insert(sizes.end(), {32, 47, 64, 128});
  for (const Op* op : matrix_ops()) {
    for (const Index n : share_of(sizes)) {
      const Index count = std::max<Index>(count_for(n), 3);
      const Problem problem = varied_problem(*op, count, n);
      if (!keeps_bits(problem)) continue;
      const Outcome whole = run(problem);
      for (const Index part : {1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 71}) {
        if (part > count) break;
        std::vector<Index> indices = random().shuffled_indices(count);
        indices.resize(part);
        ASSERT_NO_FATAL_FAILURE(expect_part_matches(
            problem, whole, indices, kPackedArrangements.at(random().integer(0, 2))));
      }
    }
  }
}

TEST_P(Splitting, AMatrixAloneMatchesItselfInABatch) {
  for (const Op* op : matrix_ops()) {
    for (const Index n : share_of({2, 3, 4, 6, 13, 29})) {
      const Problem problem = varied_problem(*op, 33, n);
      const Outcome whole = run(problem);
      for (Index index = 0; index < 33; ++index) {
        ASSERT_NO_FATAL_FAILURE(
            expect_part_matches(problem, whole, {index}, Arrangement::row_major));
      }
    }
  }
}

TEST_P(Splitting, ThreadCountDoesNotMatter) {
  if (tests_cuda()) GTEST_SKIP() << "a GPU uses no CPU threads";
  struct Batch {
    Index count;
    Index n;
  };
  for (const Op* op : matrix_ops()) {
    for (const auto [count, n] :
         {Batch{20011, 2}, Batch{9001, 3}, Batch{701, 11}, Batch{53, 37}, Batch{3, 128},
          Batch{1, op->reports_status ? large_size() - 1 : kLargestOwnProduct}}) {
      const Problem problem = varied_problem(*op, count, n);
      Context alone = context_with_threads(1);
      const Outcome expected = test::run(alone, dtype(), problem);
      for (const int threads : {2, 5}) {
        Context several = context_with_threads(threads);
        const Placement placement{
            {threads == 2 ? Arrangement::row_major : Arrangement::interleaved}};
        const Outcome outcome = test::run(several, dtype(), problem, placement);
        ASSERT_TRUE(outcome.statuses == expected.statuses) << problem << " on " << threads;
        ASSERT_TRUE(same_bits(outcome.output, expected.output)) << problem << " on " << threads;
      }
    }
  }
}

TEST_P(Splitting, LargeBatchesAreRightThroughout) {
  for (const Op* op : matrix_ops()) {
    const Problem problem = random().problem(*op, {3, 3001}, 4, 2);
    EXPECT_TRUE(solves(problem, {{Arrangement::padded}, op->reports_status}));
  }
}

}  // namespace
}  // namespace shoal::test
