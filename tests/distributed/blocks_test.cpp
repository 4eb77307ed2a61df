#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

using Blocks = DistributedTest;

TEST_F(Blocks, SharesFollowTheWorkAndNotTheCount) {
  std::vector<Index> sizes(1004, 2);
  sizes[0] = sizes[1] = sizes[2] = 32;  // Each is as much work as about 670 of the others.
  const BlockShares shares = share_blocks(sizes, 3);
  EXPECT_EQ(shares.blocks.count(0), 1);
  EXPECT_EQ(shares.blocks.count(1), 2);
  EXPECT_EQ(shares.vectors.first(2), 3 * 32);
  EXPECT_EQ(shares.matrices.extent(), 3 * 32 * 32 + 1001 * 4);
  EXPECT_EQ(share_blocks({}, 2).blocks.extent(), 0);
}

TEST_F(Blocks, AreInvertedWhereTheyLieAndFailWithGlobalIndices) {
  const std::vector<Index> sizes{1, 2, 1, 2, 1};
  const BlockShares shares = share_blocks(sizes, comm.size());
  const BlockPlan plan(
      ctx, std::span(sizes).subspan(shares.blocks.first(rank()), shares.blocks.count(rank())));
  const auto spread = [&](const std::vector<double>& values) {
    return distribute(holding(values, {11}), shares.matrices);
  };
  const Sharded a = spread({2, 0, 2, 4, 0, 4, 1, 1, 0, 1, 8});
  inverse(plan, a, a);
  EXPECT_EQ(elements<double>(all_gather(a)),
            (std::vector<double>{0.5, 0, 0.25, 0.5, 0, 0.25, 1, -1, 0, 1, 0.125}));
  const Sharded bad = spread({2, 0, 2, 4, 0, 4, 1, 2, 2, 4, 8});
  EXPECT_THAT(common_error<NumericalError>([&] { inverse(plan, bad, bad); }),
              testing::HasSubstr("1 of 5 matrices failed: 3 (singular)"));
  EXPECT_THAT(common_error<InvalidArgument>([&] { solve_vector(plan, a, a, a); }),
              testing::HasSubstr("the plan's blocks need"));
}

TEST_F(Blocks, UniformFactorsServeShardedSolves) {
  const Sharded a = split(holding<double>({4, 2, 2, 10, 16, 0, 0, 1}, {2, 2, 2}), 0);
  const Sharded b = split(holding<double>({4, 2, 16, 3}, {2, 2}), 0);
  const std::vector<double> expected{1, 0, 1, 3};
  const auto [factors, pivots] = lu(a);
  EXPECT_EQ(elements<double>(all_gather(lu_solve_vector(factors, pivots, b))), expected);
  EXPECT_EQ(elements<double>(all_gather(cholesky_solve_vector(cholesky(a), b))), expected);
  EXPECT_EQ(elements<double>(all_gather(det(a))), (std::vector<double>{36, 16}));
}

}  // namespace
}  // namespace shoal::test
