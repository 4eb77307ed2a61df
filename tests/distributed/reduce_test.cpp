// Reductions of sharded tensors.

#include <cmath>

#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::FloatEq;
using testing::HasSubstr;
using testing::IsNan;

using Reductions = DistributedTest;

TEST_F(Reductions, CountEveryElementOfUnevenAndEmptyShardsOnce) {
  const Tensor whole = holding<double>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, {3, 4});
  for (const Sharded& x : {scatter(comm, whole, 0), split(whole, 0), split(whole, 1)}) {
    EXPECT_THAT(elements<double>(mean(x).local()), ElementsAre(5.5));
    EXPECT_THAT(elements<double>(norm(x).local()), ElementsAre(DoubleEq(std::sqrt(506))));
    EXPECT_THAT(elements<double>(all_gather(sum(x, {.axes = {0}}))), ElementsAre(12, 15, 18, 21));
    // An empty shard must not bring a zero.
    EXPECT_THAT(elements<double>(all_gather(min(add(x, 1), {.axes = {1}}))), ElementsAre(1, 5, 9));
    const Sharded largest = split(random({1, 4}, 1), 1);
    max(subtract(x, 20), largest, {.axes = {0}, .keepdims = true});
    EXPECT_THAT(elements<double>(all_gather(largest)), ElementsAre(-12, -11, -10, -9));
  }
}

TEST_F(Reductions, TakeALargeResultATileAtATime) {
  const Tensor whole = random({19, 5, 31}, 1);
  for (const Order order : {Order::row_major, Order::column_major}) {
    const Sharded x = split(whole, 1, order);
    const Sharded sums = split(random({19, 1, 31}, 2), 2, order);
    sum(x, sums, {.axes = {1}, .keepdims = true});
    expect_result(sums, sum(ctx, whole, {.axes = {1}, .keepdims = true}), 5);
    expect_holds(max(x, {.axes = {1}}), max(ctx, whole, {.axes = {1}}));
  }
}

TEST_F(Reductions, AccumulateALargeProductATileAtATime) {
  const Tensor a = random({2, 17, 5}, 1);
  const Tensor b = random({5, 23}, 2);
  const Tensor expected = random({2, 17, 23}, 3);
  const Sharded c = split(expected, 1);
  matmul(split(a, 2), split(b, 0), c, {.beta = 2});
  matmul(ctx, a, b, expected, {.beta = 2});
  expect_result(c, expected, 7);
}

TEST_F(Reductions, KeepASplitThatTheyDoNotReduce) {
  const Sharded x = split(random({4, 9}, 1), 1);
  EXPECT_EQ(sum(x, {.axes = {0}}).distribution(), x.distribution().along(0));
  EXPECT_TRUE(sum(x, {.axes = {1}}).distribution().is_replicated());
}

TEST_F(Reductions, PropagateNanFromAnyRank) {
  const Sharded x = scatter(comm, holding<float>({1, NAN, 3}, {3}), 0);
  for (const Sharded& result : {min(x), max(x), sum(x), mean(x), norm(x)}) {
    EXPECT_THAT(elements<float>(result.local()), ElementsAre(IsNan()));
  }
}

TEST_F(Reductions, OverflowNeitherOnARankNorBetweenThem) {
  const Sharded huge = scatter(comm, holding<double>({3e300, 0, 4e300}, {3}), 0);
  EXPECT_THAT(elements<double>(norm(huge).local()), ElementsAre(DoubleEq(5e300)));
  const Sharded tiny = scatter(comm, holding<double>({3e-300, 0, 4e-300}, {3}), 0);
  EXPECT_THAT(elements<double>(norm(tiny).local()), ElementsAre(DoubleEq(5e-300)));
  const Sharded top = scatter(comm, holding<float>({3e38F, 3e38F, 3e38F}, {3}), 0);
  EXPECT_THAT(elements<float>(mean(top).local()), ElementsAre(FloatEq(3e38F)));
}

TEST_F(Reductions, OfNoElementsAreAsInOneProcess) {
  const Sharded none = split(random({0, 2}, 1), 0);
  EXPECT_THAT(elements<double>(sum(none, {.axes = {0}}).local()), ElementsAre(0, 0));
  EXPECT_THAT(elements<double>(mean(none).local()), ElementsAre(IsNan()));
  EXPECT_THAT(common_error<InvalidArgument>([&] { min(none); }), HasSubstr("shoal::min"));
}

TEST_F(Reductions, SumAHundredMillionFloatsAccurately) {
  if (is_simulated()) GTEST_SKIP() << "too slow to simulate";
  const Tensor tenths = copy_of(holding<float>({0.1F}, {1}).view().broadcast_to({10000}));
  const Index rows = uneven(10000)[rank()];
  const Sharded x = Sharded::from_local(comm, tenths.const_view().broadcast_to({rows, 10000}));
  EXPECT_THAT(elements<float>(sum(x).local()), ElementsAre(FloatEq(1e7F)));
}

}  // namespace
}  // namespace shoal::test
