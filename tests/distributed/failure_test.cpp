// No rank is left waiting, and all see the same error.

#include <chrono>
#include <optional>

#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::ThrowsMessage;

class OneRank : public DistributedTest {
 protected:
  /// Whatever went wrong, the ranks are still in step.
  void TearDown() override { EXPECT_EQ(bytes(all_gather(split(whole, 0))), bytes(whole)); }

  [[nodiscard]] bool is_odd_one() const { return rank() == last_rank(); }
  [[nodiscard]] std::string culprit() const {
    return comm.size() == 1 ? "" : " (on rank " + std::to_string(last_rank()) + ")";
  }

  Tensor whole = invertible({9, 3, 3}, 1);
};

TEST_F(OneRank, HasABadOperandAndNoRankWrites) {
  const Sharded a = split(whole, 0);
  const ConstView read_only = a.local();
  const Sharded x = Sharded::from_local(comm, is_odd_one() ? Tensor(read_only) : a.local());
  EXPECT_THAT(common_error<InvalidArgument>([&] { inverse(a, x); }),
              EndsWith("cannot be written" + culprit()));
  const View transposed = a.local().view().swap_axes(1, 2);
  const Sharded y = Sharded::from_local(comm, is_odd_one() ? Tensor(transposed) : a.local());
  EXPECT_THAT(common_error<InvalidArgument>([&] { inverse(a, y); }), HasSubstr("x overlaps a"));
  const Tensor status(ctx, DType::int32, Shape{a.local().shape()[0] + (is_odd_one() ? 1 : 0)});
  EXPECT_THAT(common_error<InvalidArgument>([&] { inverse(a, a, {.status = status}); }),
              AllOf(HasSubstr("status has shape"), EndsWith(culprit())));
  EXPECT_EQ(bytes(all_gather(a)), bytes(whole));
}

TEST_F(OneRank, RunsOutOfMemory) {
  std::vector<Index> counts(comm.size(), 1);
  counts.back() = Index{1} << 52;
  const Distribution huge = Distribution::split(0, counts);
  EXPECT_THAT(common_error<SystemError>(
                  [&] { Sharded::allocate(comm, DType::float64, {huge.extent()}, huge); }),
              AllOf(HasSubstr("out of memory"), EndsWith(culprit())));
}

TEST_F(OneRank, CannotAllocateAnOperandThatMoves) {
  if (comm.size() == 1) GTEST_SKIP() << "nothing moves";
  // One huge matrix, of which only the first column is on the last rank.
  const Index n = Index{1} << 24;
  const Tensor one = random({1, 1}, 1);
  const Index columns = rank() == 0 ? n - 1 : (is_odd_one() ? 1 : 0);
  const Sharded a = Sharded::from_local(comm, one.const_view().broadcast_to({n, columns}), 1);
  EXPECT_THAT(common_error<SystemError>([&] { inverse(a); }), HasSubstr("out of memory"));
  EXPECT_THAT(common_error<SystemError>([&] { rebalance(a); }), HasSubstr("out of memory"));
}

TEST_F(OneRank, HasABadOutputThatMovesAndNoRankWrites) {
  const Sharded a = split(whole, 1);
  const Sharded given = split(whole, 2);
  const ConstView read_only = given.local();
  const Sharded x = Sharded::from_local(comm, is_odd_one() ? Tensor(read_only) : given.local(), 2);
  EXPECT_THAT(common_error<InvalidArgument>([&] { inverse(a, x); }),
              EndsWith("cannot be written" + culprit()));
  EXPECT_THAT(common_error<InvalidArgument>([&] { matmul(a, given, given); }),
              HasSubstr("c overlaps b"));
  EXPECT_THAT(common_error<InvalidArgument>([&] { matmul(a, a, a); }), HasSubstr("c overlaps a"));
  expect_holds(a, whole);
  expect_holds(given, whole);
}

TEST_F(OneRank, PassesABadArrayToACollective) {
  const int root = last_rank();
  const Sharded parts = split(whole, 0);
  const auto error = [&](const std::function<void()>& call) {
    return common_error<InvalidArgument>(call);
  };
  EXPECT_THAT(error([&] { scatter(comm, std::nullopt, root); }), EndsWith("got none" + culprit()));
  EXPECT_THAT(error([&] { gather(parts, random({8, 3, 3}, 1), root); }),
              HasSubstr("the whole array is float64 (8, 3, 3)"));
  EXPECT_THAT(error([&] { gather(parts, whole.const_view(), root); }), HasSubstr("read-only"));
  const Tensor one = random({1}, 1);
  EXPECT_THAT(error([&] { gather(parts, one.view().broadcast_to({9, 3, 3}), root); }),
              HasSubstr("elements overlap"));
  const Sharded inside = Sharded::from_local(comm, whole.view().slice(0, 0, 1).swap_axes(1, 2));
  EXPECT_THAT(error([&] { all_gather(inside, whole.view().slice(0, 0, comm.size())); }),
              HasSubstr("overlaps the source"));
  double* const pointer = is_odd_one() ? nullptr : one.data_as<double>();
  EXPECT_THAT(error([&] { Sharded::from_local(comm, view(pointer, {1}, ctx.device())); }),
              EndsWith("null pointer" + culprit()));
  double value = 0;
  EXPECT_THAT(error([&] { broadcast(comm, view(&value, {1}, Device::cuda()), root); }),
              HasSubstr(tests_cuda() ? "is host memory" : "is on cuda"));
  EXPECT_THAT(error([&] { reshard(parts, inside); }), HasSubstr("but the destination is"));
  EXPECT_THAT(error([&] { all_reduce(comm, whole, is_odd_one() ? one : whole); }),
              EndsWith("but the total is float64 (1)" + culprit()));
  EXPECT_THAT(error([&] { all_reduce(comm, whole, whole.view().swap_axes(1, 2)); }),
              HasSubstr("the total overlaps"));
  EXPECT_THAT(error([&] { all_reduce(comm, random({2}, 1, DType::complex64), Combine::min); }),
              HasSubstr("there is no min of complex64"));
}

TEST_F(OneRank, OrAllPassBadSettings) {
  const Sharded parts = split(whole, 0);
  const auto error = [&](const std::function<void()>& call) {
    return common_error<InvalidArgument>(call);
  };
  EXPECT_THAT(error([&] { gather(parts, comm.size()); }), HasSubstr("but the ranks are 0 to"));
  EXPECT_THAT(error([&] { broadcast(comm, whole, -1); }), HasSubstr("root is -1"));
  EXPECT_THAT(error([&] { broadcast(parts, 0); }), HasSubstr("must be replicated"));
  EXPECT_THAT(error([&] { scatter(comm, whole, 0, {.axis = 3}); }), HasSubstr("has no axis 3"));
  EXPECT_THAT(error([&] { Sharded::from_local(comm, whole, -1); }), HasSubstr("has no axis -1"));
  EXPECT_THAT(error([&] { scatter(comm, whole, 0, {.counts = uneven(8)}); }),
              HasSubstr("add up to 8"));
  EXPECT_THAT(error([&] { scatter(comm, whole, 0, {.counts = {9, 0, 0, 0, 0}}); }),
              HasSubstr("5 counts"));
  EXPECT_THAT(error([&] { scatter(comm, whole, 0, {.counts = {10, -1}}); }), HasSubstr("negative"));
  EXPECT_THAT(error([&] { reshard(parts, Distribution::balanced(1, 4, comm.size())); }),
              HasSubstr("add up to 4"));
  const Communicator other(ctx, MPI_COMM_WORLD, {.transport = TransportKind::mpi});
  EXPECT_THAT(error([&] { solve(parts, Sharded::replicated(other, whole)); }),
              HasSubstr("different Communicators"));
  const std::chrono::seconds timeout(is_odd_one() ? 0 : 60);
  EXPECT_THAT(error([&] { Communicator(ctx, MPI_COMM_WORLD, {.timeout = timeout}); }),
              EndsWith("must be positive" + culprit()));
  EXPECT_THAT(error([&] { Communicator(ctx, MPI_COMM_NULL); }), HasSubstr("MPI_COMM_NULL"));
}

TEST_F(OneRank, DisagreesWithTheOthers) {
  if (comm.size() == 1) GTEST_SKIP() << "one rank cannot disagree";
  const bool odd = is_odd_one();
  const Sharded a = split(whole, 0);
  const Sharded balanced = scatter(comm, whole, 0);
  const Tensor status(ctx, DType::int32, Shape{a.local().shape()[0]});
  const auto expect = [&](const std::function<void()>& call, const char* first, const char* last) {
    const std::string text = common_error<InvalidArgument>(call);
    const std::size_t middle = text.find(", but rank " + std::to_string(last_rank()) + " is in");
    EXPECT_THAT(text.substr(0, middle), AllOf(HasSubstr("ranks disagree"), HasSubstr(first)));
    EXPECT_THAT(text.substr(std::min(middle, text.size())), HasSubstr(last));
  };
  expect([&] { Sharded::replicated(comm, random({odd ? 2 : 1, 2560}, 1)); }, "(1, 2560)",
         "(2, 2560)");
  expect([&] { all_reduce(comm, random({odd ? 2 : 1, 2560}, 1)); }, "(1, 2560)", "(2, 2560)");
  expect([&] { all_reduce(comm, whole, odd ? Combine::max : Combine::sum); }, "sum of", "max of");
  expect([&] { reshard(a, (odd ? balanced : a).distribution()); }, "reshard",
         to_string(balanced.distribution()).c_str());
  expect([&] { Sharded::from_local(comm, random({2, odd ? 4 : 3}, 1)); }, "(*, 3)", "(*, 4)");
  expect([&] { Sharded::from_local(comm, patterned(odd ? DType::int8 : DType::uint8, {2})); },
         "(uint8", "(int8");
  expect([&] { gather(a, odd ? 1 : 0); }, "root 0", "root 1");
  expect([&] { odd ? inverse(a).local() : all_gather(a); }, "all_gather(", "inverse(");
  expect([&] { inverse(odd ? balanced : a); }, to_string(a).c_str(), to_string(balanced).c_str());
  expect([&] { matmul(a, a, {.alpha = odd ? 2 : 1}); }, "alpha 1", "alpha 2");
  expect([&] { sum(a, {.axes = odd ? Shape{1} : Shape{2}}); }, "axis (2,)", "axis (1,)");
  EXPECT_NO_THROW(matmul(a, a, {.alpha = odd ? -0.0 : 0.0}));
  expect([&] { inverse(a, {.singular = odd ? Singular::exact : Singular::working_precision}); },
         "working_precision", "exact");
  expect([&] { inverse(a, odd ? InverseOptions{.status = status} : InverseOptions{}); }, "inverse",
         "with status");
  const std::vector<Index> counts = odd ? uneven(9) : std::vector<Index>{};
  expect([&] { scatter(comm, whole, 0, {.counts = counts}); }, to_string(balanced).c_str(),
         to_string(a).c_str());
  EXPECT_THAT(common_error<InvalidArgument>([&] { broadcast(comm, whole, rank()); }),
              HasSubstr("rank 0 is in broadcast(root 0), but rank 1 is in broadcast(root 1)"));
}

using Finalize = DistributedTest;

TEST_F(Finalize, ObjectsOutliveMpi) {
  const Tensor whole = invertible({5, 2, 2}, 1);
  const Sharded a = split(whole, 0);
  MPI_Finalize();
  EXPECT_EQ(a.shape(), whole.shape());
  EXPECT_THAT([&] { inverse(a); }, ThrowsMessage<InvalidArgument>(HasSubstr("after MPI_Finalize")));
  EXPECT_THROW(Communicator(ctx, MPI_COMM_WORLD), InvalidArgument);
  const Sharded alone = Sharded::from_local(Communicator(ctx), whole);
  EXPECT_EQ(bytes(gather(inverse(alone), 0)), bytes(inverse(ctx, whole)));
}

}  // namespace
}  // namespace shoal::test
