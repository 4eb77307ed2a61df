// Changes of distribution, asked for or made by an op.

#include <cmath>

#include "distributed/placement.hpp"
#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Resharding : public DistributedTest {
 protected:
  [[nodiscard]] Distribution balanced(const Shape& shape, int axis) const {
    return Distribution::balanced(axis, shape[axis], comm.size());
  }

  /// Replicated, and two splits of each axis.
  [[nodiscard]] std::vector<Distribution> distributions(const Shape& shape) const {
    std::vector<Distribution> all{Distribution::replicated()};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      all.push_back(balanced(shape, axis));
      all.push_back(Distribution::split(axis, uneven(shape[axis])));
    }
    return all;
  }
};

TEST_F(Resharding, MovesBetweenAnyTwoDistributions) {
  int turn = 0;
  for (const Shape& shape : {Shape{13, 12, 3}, Shape{0, 4}}) {
    const Tensor whole = patterned(DType::float32, shape);
    for (const Distribution& from : distributions(shape)) {
      const Sharded source = distribute(whole, from, kOrders[(turn + rank()) % 3]);
      for (const Distribution& to : distributions(shape)) {
        if (++turn % 3 != 0 && tests_cuda()) continue;
        SCOPED_TRACE(to_string(source) + " to " + to_string(to));
        const Sharded made = reshard(source, to);
        EXPECT_EQ(made.distribution(), to);
        expect_holds(made, whole);
        const Sharded given =
            distribute(random(shape, 1, whole.dtype()), to, kOrders[turn / 3 % 3]);
        reshard(source, given);
        expect_holds(given, whole);
      }
    }
  }
}

TEST_F(Resharding, RebalanceEvensOutTheCounts) {
  const Tensor whole = patterned(DType::int32, {2, 3 * comm.size() + 1});
  const Sharded even = rebalance(split(whole, 1, Order::column_major));
  EXPECT_EQ(even.local().layout(), Layout::column_major({2, rank() == 0 ? 4 : 3}));
  expect_holds(even, whole);
  EXPECT_TRUE(rebalance(everywhere(whole)).distribution().is_replicated());
}

TEST_F(Resharding, WeightsGiveProportionalCounts) {
  const auto text = [](Index extent, const std::vector<double>& weights) {
    return to_string(Distribution::weighted(1, extent, weights));
  };
  EXPECT_EQ(text(12, {1, 0, 2, 1}), "split along axis 1 as 3, 0, 6, 3");
  EXPECT_EQ(text(10, {1e308, 1e308, 1e308}), "split along axis 1 as 3, 4, 3");
  EXPECT_EQ(text((Index{1} << 56) - 1, {0, 1e-320, 0}),
            "split along axis 1 as 0, 72057594037927935, 0");
  for (const double bad : {-1.0, double{NAN}, HUGE_VAL}) {
    EXPECT_THAT([&] { text(5, {1, bad}); },
                ThrowsMessage<InvalidArgument>(HasSubstr("the weight of rank 1")));
  }
  EXPECT_THROW(text(5, {0, 0}), InvalidArgument);
}

TEST_F(Resharding, MatricesThatAreCutAreInvertedInPlace) {
  const Tensor a = invertible({17, 4, 4}, 1);
  const Sharded by_rows = split(a, 1);
  inverse(by_rows, by_rows);
  expect_result(by_rows, inverse(ctx, a));
}

TEST_F(Resharding, AProductSplitAlongItsContractedAxisIsSummedOverTheRanks) {
  const Tensor a = random({2, 3, 11}, 1, DType::complex128);
  const Tensor b = random({11, 5}, 2, DType::complex128);
  const Sharded product = matmul(split(a, 2), split(b, 0), {.alpha = 2});
  EXPECT_TRUE(product.distribution().is_replicated());
  expect_result(product, matmul(ctx, a, b, {.alpha = 2}), 11);

  const MatmulOptions gram{.transform_a = Transform::adjoint};
  expect_result(matmul(split(b, 0), split(b, 0), gram), matmul(ctx, b, b, gram), 11);

  // The old values count once, not once for each rank.
  const MatmulOptions accumulating{.beta = {0.5, 1}};
  const Tensor old = random({2, 3, 5}, 3, DType::complex128);
  const Tensor expected = copy_of(old);
  matmul(ctx, a, b, expected, accumulating);
  for (const Sharded& c : {everywhere(old), split(old, 1)}) {
    matmul(split(a, 2), split(b, 0), c, accumulating);
    expect_result(c, expected, 11);
  }
}

/// Where a product is computed on 4 ranks.
std::string placement_of(const Shape& a, const Distribution& of_a, const Shape& b,
                         const Distribution& of_b) {
  const Options options = default_options(matmul_op());
  const Placement placement = place({matmul_op(),
                                     {{"a", DType::float64, a}, {"b", DType::float64, b}},
                                     options,
                                     {of_a, of_b},
                                     {},
                                     4});
  return "a " + to_string(placement.input(0)) + ", b " + to_string(placement.input(1));
}

TEST(Placement, MovesTheLeastData) {
  const auto even = [](int axis, Index extent) { return Distribution::balanced(axis, extent, 4); };
  const Distribution skewed = Distribution::split(0, std::vector<Index>{5, 1, 1, 1});
  // The smaller operand takes the counts of the larger.
  EXPECT_EQ(placement_of({8, 9, 9}, skewed, {8, 9, 1}, even(0, 8)),
            "a split along axis 0 as 5, 1, 1, 1, b split along axis 0 as 5, 1, 1, 1");
  EXPECT_EQ(placement_of({8, 1, 9}, skewed, {8, 9, 9}, even(0, 8)),
            "a split along axis 0 as 2, 2, 2, 2, b split along axis 0 as 2, 2, 2, 2");
  // A tall matrix keeps its rows, and the small one is sent to all.
  EXPECT_EQ(placement_of({400, 8}, even(0, 400), {8, 8}, even(0, 8)),
            "a split along axis 0 as 100, 100, 100, 100, b replicated");
  // A long contracted axis stays split, since the product is small.
  EXPECT_EQ(
      placement_of({4, 400}, even(1, 400), {400, 4}, even(1, 4)),
      "a split along axis 1 as 100, 100, 100, 100, b split along axis 0 as 100, 100, 100, 100");
  // One matrix on one rank is broadcast, and does not draw the batch to that rank.
  EXPECT_EQ(placement_of({1, 1, 9, 9}, even(0, 1), {1, 8, 9, 1}, even(1, 8)),
            "a replicated, b split along axis 1 as 2, 2, 2, 2");
}

}  // namespace
}  // namespace shoal::test
