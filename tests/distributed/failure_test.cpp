// No rank is left waiting, and all see the same error.

#include <chrono>
#include <memory>
#include <optional>

#include "distributed/agreement.hpp"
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

  Tensor whole = random({9, 3, 3}, 1);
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
  double value = 0;
  EXPECT_THAT(error([&] { gather(parts, view(&value, {9, 3, 3}, {0, 0, 0}), root); }),
              HasSubstr("elements overlap"));
  const Sharded inside = Sharded::from_local(comm, whole.view().slice(0, 0, 1).swap_axes(1, 2));
  EXPECT_THAT(error([&] { all_gather(inside, whole.view().slice(0, 0, comm.size())); }),
              HasSubstr("overlaps the whole array"));
  EXPECT_THAT(error([&] { Sharded::from_local(comm, view(is_odd_one() ? nullptr : &value, {1})); }),
              EndsWith("null pointer" + culprit()));
  EXPECT_THAT(error([&] { broadcast(comm, view(&value, {1}, Device::cuda()), root); }),
              HasSubstr("is on cuda"));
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
  const Communicator other(ctx, MPI_COMM_WORLD);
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
  expect([&] { Sharded::from_local(comm, random({2, odd ? 4 : 3}, 1)); }, "(*, 3)", "(*, 4)");
  expect([&] { Sharded::from_local(comm, patterned(odd ? DType::int8 : DType::uint8, {2})); },
         "(uint8", "(int8");
  expect([&] { gather(a, odd ? 1 : 0); }, "root 0", "root 1");
  expect([&] { odd ? inverse(a).local() : all_gather(a); }, "all_gather(", "inverse(");
  expect([&] { inverse(odd ? balanced : a); }, to_string(a).c_str(), to_string(balanced).c_str());
  expect([&] { matmul(a, a, {.alpha = odd ? 2 : 1}); }, "alpha 1", "alpha 2");
  expect([&] { inverse(a, {.singular = odd ? Singular::exact : Singular::working_precision}); },
         "working_precision", "exact");
  expect([&] { inverse(a, odd ? InverseOptions{.status = status} : InverseOptions{}); }, "inverse",
         "with status");
  const std::vector<Index> counts = odd ? uneven(9) : std::vector<Index>{};
  expect([&] { scatter(comm, whole, 0, {.counts = counts}); }, "as 3, ", ", 0, ");
  EXPECT_THAT(common_error<InvalidArgument>([&] { broadcast(comm, whole, rank()); }),
              HasSubstr("rank 0 is in broadcast(root 0), but rank 1 is in broadcast(root 1)"));
}

class Timeout : public DistributedTest {
 protected:
  void TearDown() override { MPI_Barrier(MPI_COMM_WORLD); }

  // Long enough for ranks that share a busy core to arrive when they are meant to.
  Communicator impatient{ctx, MPI_COMM_WORLD, {.timeout = std::chrono::seconds(2)}};
};

TEST_F(Timeout, AnAbsentRankIsReportedAndTheCommunicatorIsUnusable) {
  const Sharded a = Sharded::from_local(impatient, random({2, 3, 3}, 1));
  if (rank() == 1) return;
  EXPECT_THAT([&] { inverse(a); },
              ThrowsMessage<SystemError>(
                  AllOf(HasSubstr("shoal::inverse"), HasSubstr("timed out after 2 s"))));
  EXPECT_FALSE(impatient.usable());
  EXPECT_THAT([&] { gather(a, 0); },
              ThrowsMessage<SystemError>(HasSubstr("unusable since inverse timed out")));
}

TEST_F(Timeout, ALateRankGetsNoResultEither) {
  const Sharded a = Sharded::from_local(impatient, random({2, 3, 3}, 1));
  if (rank() == 1) MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_THROW(all_gather(a), SystemError);
  if (rank() != 1) MPI_Barrier(MPI_COMM_WORLD);
}

TEST_F(Timeout, MemoryThatMpiMayStillWriteIsKept) {
  const Sharded parts = Sharded::from_local(impatient, random({2, 3, 3}, 1));
  if (rank() != 0) {
    // Agrees to the gather, and then never sends.
    agree(impatient, "gather", to_string(parts) + ", root 0", [] {});
    return;
  }
  auto memory = std::make_shared<std::vector<double>>(parts.shape().count());
  const std::weak_ptr<void> watcher = memory;
  EXPECT_THAT([&] { gather(parts, Tensor(view(memory->data(), parts.shape()), memory), 0); },
              ThrowsMessage<SystemError>(HasSubstr("timed out")));
  memory.reset();
  EXPECT_FALSE(watcher.expired());
}

TEST_F(Timeout, ALateMessageIsNotWrittenToBorrowedMemory) {
  const Sharded parts = Sharded::from_local(impatient, random({1, 2, 2}, 1));
  std::vector<double> memory(parts.shape().count());
  if (rank() == 0) {
    EXPECT_THROW(gather(parts, view(memory.data(), parts.shape()), 0), SystemError);
  } else {
    agree(impatient, "gather", to_string(parts) + ", root 0", [] {});
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank() == 1) {
    const std::array<double, 4> late{1, 2, 3, 4};
    impatient.state().mpi.exchange("gather", {0, std::as_bytes(std::span(late))}, {}, nullptr);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(memory[4], 0);
}

using Finalize = DistributedTest;

TEST_F(Finalize, ObjectsOutliveMpi) {
  const Tensor whole = random({5, 2, 2}, 1);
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
