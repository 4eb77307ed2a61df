// A failed matrix is never silent, and never spoils its neighbours.

#include <algorithm>
#include <string>
#include <vector>

#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

using Failing = OpTest;
SHOAL_TEST_ON_EVERY_TARGET(Failing);

/// Blocks of [[1, 1], [1, 1 + eps]]: elimination is exact, and leaves pivots of eps.
Array barely_invertible(Index n, DType dtype) {
  Array a = identity(n);
  for (Index i = 1; i < n; i += 2) {
    a(i, i - 1) = a(i - 1, i) = 1;
    a(i, i) += epsilon(dtype);
  }
  return a;
}

/// Makes one matrix fail in the way that `kind` picks, and returns the status that it must get.
Status::Code spoil(Array& a, Index index, Index kind, Generator& random) {
  const Index n = a.rows();
  const Index line = random.integer(0, n - 1);
  if (kind % 5 < 2) {
    a(line, random.integer(0, n - 1), index) = kind % 5 == 0 ? kNaN : -kInfinity;
    return Status::non_finite;
  }
  for (Index i = 0; i < n; ++i) (kind % 5 == 2 ? a(line, i, index) : a(i, line, index)) = 0;
  if (kind % 5 == 4 && n > 1) a.set_matrix(index, barely_invertible(n, random.dtype()));
  return Status::singular;
}

TEST_P(Failing, OneSingularMatrixAmongGoodOnes) {
  const Array bad = matrix({{1, 2}, {2, 4}});
  EXPECT_TRUE(solves({&inverse_op(), {bad}}, {}, {Status::singular}));
  EXPECT_TRUE(solves({&inverse_op(), {stack({diagonal({2, 4}), bad, identity(2)})}}, {},
                     {Status::ok, Status::singular, Status::ok}));
  for (const Index count : {1, 2, 3, 17}) {
    for (Index position = 0; position < count; ++position) {
      Array a = diagonal({2, 4}).broadcast_to({count});
      a.set_matrix(position, bad);
      Statuses expected(count, Status::ok);
      expected[position] = Status::singular;
      for (const Op* op : solvers())
        ASSERT_TRUE(solves(random().problem_around(*op, a), {}, expected));
    }
  }
}

TEST_P(Failing, SingularMatricesThatOtherLibrariesAccept) {
  const Array a = stack({matrix({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}),
                         matrix({{1, 0, 0}, {-2, -3, -2}, {2, 0, 0}}),
                         matrix({{0, 1, 2}, {0, 3, 4}, {0, 5, 6}}), Array({3, 3})});
  for (const Op* op : solvers()) {
    EXPECT_TRUE(solves(random().problem_around(*op, a), {}, Statuses(4, Status::singular)));
  }
}

TEST_P(Failing, NeighboursKeepTheirBits) {
  for (const Op* op : solvers()) {
    for (const Index n : share_of(sizes_of_every_kernel())) {
      const Index count = n > kLargestOwnProduct ? 7 : std::max<Index>(count_for(n), 11);
      Problem problem = random().problem(*op, {count}, n);
      Array expected = run(problem).output;
      Statuses statuses(count, Status::ok);
      const Array failed = filled({n, expected.columns()}, {kNaN, is_complex(dtype()) ? kNaN : 0});
      const std::vector<Index> order = random().shuffled_indices(count);
      for (Index kind = 0; kind < std::max<Index>(5, count / 4); ++kind) {
        statuses[order[kind]] = spoil(problem.inputs[0], order[kind], kind, random());
        expected.set_matrix(order[kind], failed);
      }
      if (!keeps_bits(problem)) {
        ASSERT_TRUE(solves(problem, {.in_place = true}, statuses));
        continue;
      }
      for (const Arrangement arrangement : kPackedArrangements) {
        for (const bool in_place : {false, true}) {
          const Placement placement{{arrangement}, in_place};
          const Outcome outcome = run(problem, placement);
          ASSERT_EQ(outcome.statuses, statuses) << problem << placement;
          ASSERT_TRUE(same_bits(outcome.output, expected)) << problem << placement;
        }
      }
    }
  }
}

TEST_P(Failing, ANonFiniteValueIsFoundInEveryPosition) {
  std::vector<Scalar> poisons{kNaN, kInfinity};
  if (is_complex(dtype())) poisons.insert(poisons.end(), {{1, kNaN}, {0, -kInfinity}});
  for (const Index n : share_of({1, 2, 3, 4, 5, 9, 17, 27})) {
    // The identity hides a bad value best: 1 / inf is finite, and zeros invite skipping.
    const Index count = std::min<Index>(n * n, 100);
    for (const Scalar poison : poisons) {
      const std::vector<Index> places = random().shuffled_indices(n * n);
      Array a = identity(n).broadcast_to({count});
      for (Index i = 0; i < count; ++i) a(places[i] / n, places[i] % n, i) = poison;
      const Statuses expected(count, Status::non_finite);
      ASSERT_TRUE(solves({&inverse_op(), {a}}, {}, expected)) << poison;
      ASSERT_TRUE(solves(random().problem_around(solve_vector_op(), a), {}, expected)) << poison;
      ASSERT_TRUE(solves({&solve_op(), {identity(n), a}}, {}, expected)) << poison;
    }
  }
}

TEST_P(Failing, NaNInTheLastRightSideFailsTheWholeSystemInPlace) {
  for (const Index n : {Index{1}, Index{3}, Index{12}, Index{30}, large_size()}) {
    for (const Index k : {1, 2, 7, 1025}) {
      Problem problem{&solve_op(), {identity(n).scaled(2), random().integers({2, n, k}, 9)}};
      problem.inputs[1](n - 1, k - 1, 0) = kNaN;
      const Outcome outcome = run(problem, {.in_place = true});
      EXPECT_EQ(outcome.statuses, (Statuses{Status::non_finite, Status::ok})) << problem;
      EXPECT_TRUE(same_bits(outcome.output.matrix(0),
                            filled({n, k}, {kNaN, is_complex(dtype()) ? kNaN : 0})))
          << problem;
      EXPECT_TRUE(is_near(outcome.output.matrix(1), problem.inputs[1].matrix(1).scaled(0.5)))
          << problem;
    }
  }
}

TEST_P(Failing, NonFiniteInputOutranksSingular) {
  for (const Index n : sizes_of_every_kernel()) {
    const Array zero({n, n});
    Array spoiled = zero;
    spoiled(n - 1, n - 1) = kNaN;
    EXPECT_TRUE(solves({&inverse_op(), {spoiled}}, {}, {Status::non_finite}));
    EXPECT_TRUE(solves({&solve_op(), {spoiled, identity(n)}}, {}, {Status::non_finite}));
    EXPECT_TRUE(solves({&solve_op(), {zero, spoiled}}, {.in_place = true}, {Status::non_finite}));
  }
}

TEST_P(Failing, AMatrixIsJudgedEvenWithNoRightSides) {
  for (const Index n : sizes_of_every_kernel()) {
    const Array a = stack({identity(n), Array({n, n}), filled({n, n}, kNaN)});
    EXPECT_TRUE(solves(random().problem_around(solve_op(), a, 0), {},
                       {Status::ok, Status::singular, Status::non_finite}));
  }
}

TEST_P(Failing, AResultThatOverflowsIsNonFinite) {
  for (const Index n : sizes_of_every_kernel()) {
    Array a = identity(n);
    a(n - 1, n - 1) = smallest(dtype()) / 16;
    for (const Singular singular : {Singular::working_precision, Singular::exact}) {
      EXPECT_TRUE(solves({&inverse_op(), {a}, singular}, {}, {Status::non_finite}));
      EXPECT_TRUE(solves({&solve_op(), {a, filled({n, 1}, 1)}, singular}, {.in_place = true},
                         {Status::non_finite}));
    }
  }
}

TEST_P(Failing, ExactRefusesOnlyZeroPivotsAndNonFiniteValues) {
  for (const Index n : share_of(sizes_of_every_kernel())) {
    if (n == 1) continue;
    const Array a = stack({barely_invertible(n, dtype()), filled({n, n}, 1), filled({n, n}, kNaN)});
    for (const Op* op : solvers()) {
      Problem problem = random().problem_around(*op, a);
      EXPECT_TRUE(solves(problem, {}, {Status::singular, Status::singular, Status::non_finite}));
      problem.singular = Singular::exact;
      EXPECT_TRUE(solves(problem, {}, {Status::ok, Status::singular, Status::non_finite}));
    }
  }
}

TEST_P(Failing, WithoutAStatusArrayTheCallFinishesThenThrows) {
  for (const Op* op : solvers()) {
    // Enough for several pieces on each thread, in an order in memory that is not the batch's.
    Problem problem = random().problem(*op, {3, 4001}, 3);
    Statuses statuses(12003, Status::ok);
    const std::vector<Index> bad{0, 17, 4000, 4001, 4002, 8001, 8002, 9000, 11000, 12002};
    for (const Index index : bad)
      statuses[index] = spoil(problem.inputs[0], index, index, random());
    for (const Arrangement arrangement :
         {Arrangement::row_major, Arrangement::interleaved, Arrangement::reversed}) {
      StagedCall call(ctx(), dtype(), problem, {{arrangement}});
      try {
        call.run_without_status();
        ADD_FAILURE() << problem << " did not throw";
      } catch (const NumericalError& error) {
        EXPECT_EQ(error.failures().count(), 10);
        ASSERT_EQ(error.failures().first().size(), Failures::kListed);
        for (int i = 0; i < Failures::kListed; ++i) {
          EXPECT_EQ(error.failures().first()[i].index, bad[i]) << problem << arrangement;
          EXPECT_EQ(error.failures().first()[i].status, statuses[bad[i]]);
        }
      }
      const Outcome reported = run(problem, {{arrangement}});
      EXPECT_TRUE(reported.statuses == statuses) << problem << arrangement;
      EXPECT_TRUE(agree(problem, {call.outcome().output, statuses}, reported));
    }
  }
}

TEST_P(Failing, TheErrorNamesTheMatricesAndTheWayOut) {
  const Operand a = operand(stack({identity(2), Array({2, 2}), filled({2, 2}, kNaN)}));
  try {
    inverse(ctx(), a.view());
    ADD_FAILURE() << "nothing was thrown";
  } catch (const NumericalError& error) {
    const std::string message = error.what();
    EXPECT_TRUE(
        message.starts_with("shoal::inverse: 2 of 3 matrices failed: 1 (singular), 2 (non-finite)"))
        << message;
    EXPECT_NE(message.find("singular = exact"), std::string::npos) << message;
  }
}

TEST_P(Failing, TheErrorOffersOnlyWhatTheOpHas) {
  const Operand a = operand(filled({2, 2}, 0));
  try {
    lu(ctx(), a.view());
    ADD_FAILURE() << "nothing was thrown";
  } catch (const NumericalError& error) {
    EXPECT_STREQ(error.what(),
                 "shoal::lu: 1 of 1 matrices failed: 0 (singular). Their outputs are NaN, unless "
                 "they are singular. Pass a status array to carry on");
  }
}

TEST_P(Failing, ABroadcastMatrixFailsEverySystemThatUsesIt) {
  for (const Index n : {3, 30}) {
    Array a = random().invertible({2, 1}, n);
    a.set_matrix(1, barely_invertible(n, dtype()));
    Statuses expected(38, Status::singular);
    std::fill_n(expected.begin(), 19, Status::ok);
    EXPECT_TRUE(solves({&solve_op(), {a, random().uniform({19, n, 2})}}, {}, expected));
  }
}

}  // namespace
}  // namespace shoal::test
