// Faults after which the ranks are out of step. Each test loses a Communicator.

#include <chrono>
#include <cstdlib>
#include <memory>

#include "distributed/agreement.hpp"
#include "distributed/exchange.hpp"
#include "distributed/transfer.hpp"
#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Timeout : public DistributedTest {
 protected:
  explicit Timeout(bool is_short = true)
      : doomed(ctx, MPI_COMM_WORLD, is_short ? tested_options(limit) : tested_options()) {}

  void TearDown() override {
    unsetenv(kFault);
    MPI_Barrier(MPI_COMM_WORLD);
  }

  /// Takes part in the agreement before a gather to rank 0, and then does not send.
  void agree_to_gather(const Sharded& parts) {
    agree(doomed, "gather", terms_of(parts, 0), [] {}, votes);
  }

  [[nodiscard]] int reporters() const {
    int count = doomed.state().mpi.reports_failure() ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return count;
  }

  static bool simulates_nccl() {
    return is_simulated() && tested_transport() == TransportKind::nccl;
  }

  static constexpr const char* kFault = "SHOAL_SIMULATED_NCCL_FAULT";
  /// Lower than any that a rank in the gather casts.
  std::array<Index, 4> votes{INT64_MIN, INT64_MIN, INT64_MIN, INT64_MIN};
  // Long enough for ranks that share a busy core to arrive, and for a real NCCL to start.
  std::chrono::seconds limit{tests_cuda() && !is_simulated() ? 10 : 2};
  Communicator doomed;
};

/// For faults that must be noticed without any time-out, which then cannot race with them.
class TimeoutUnneeded : public Timeout {
 protected:
  TimeoutUnneeded() : Timeout(false) {}
};

TEST_F(Timeout, AnAbsentRankIsNamedAndTheCommunicatorIsUnusable) {
  const Sharded a = Sharded::from_local(doomed, invertible({2, 3, 3}, 1));
  const std::string text =
      "timed out after " + std::to_string(limit.count()) + " s waiting for rank 0;";
  if (rank() != 0) {
    EXPECT_THAT([&] { inverse(a); },
                ThrowsMessage<SystemError>(HasSubstr("shoal::inverse: " + text)));
    EXPECT_FALSE(doomed.usable());
    EXPECT_THAT([&] { gather(a, 0); },
                ThrowsMessage<SystemError>(HasSubstr("unusable since inverse timed out")));
  }
  EXPECT_EQ(reporters(), 1);
  // When it does arrive, it gets no result either.
  if (rank() != 0) return;
  EXPECT_THAT([&] { inverse(a); }, ThrowsMessage<SystemError>(HasSubstr(text)));
}

TEST_F(Timeout, ARankThatNeverJoinsIsReported) {
  if (tests_cuda()) GTEST_SKIP() << "no device is involved yet";
  MPI_Comm ranks = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &ranks);
  if (rank() == 1) return;
  EXPECT_THAT([&] { Communicator(ctx, ranks, {.timeout = std::chrono::milliseconds(100)}); },
              ThrowsMessage<SystemError>(HasSubstr("shoal::Communicator: timed out")));
}

TEST_F(Timeout, MemoryIsSafeWhenRanksStopInMidTransfer) {
  const Sharded parts = Sharded::from_local(doomed, random({1, 2, 2}, 1));
  auto memory = std::make_shared<Tensor>(random(parts.shape(), 2));
  const std::weak_ptr<Tensor> watcher = memory;
  const Tensor whole = *memory;
  if (rank() == 0) {
    EXPECT_THAT([&] { gather(parts, Tensor(whole.view(), memory), 0); },
                ThrowsMessage<SystemError>(HasSubstr("waiting for ranks 1, 2;")));
    memory.reset();
    // An abort stops NCCL, but MPI might still write.
    EXPECT_EQ(watcher.expired(), tested_transport() == TransportKind::nccl);
  } else {
    agree_to_gather(parts);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (tests_cuda()) return;
  // The receive was withdrawn, so a late message is not written to what may be borrowed memory.
  if (rank() == 1) {
    const std::array<double, 4> late{7, 7, 7, 7};
    MPI_Send(late.data(), sizeof late, MPI_BYTE, 0, kTensorTag, doomed.state().mpi.comm());
  }
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_NE(whole.at<double>({1, 0, 0}), 7);
}

TEST_F(TimeoutUnneeded, AFaultInMidTransferReachesAllRanksAtOnce) {
  const Sharded parts = Sharded::from_local(doomed, random({1, 2, 2}, 1));
  const Tensor whole = random(parts.shape(), 2);
  const auto call = [&] {
    if (rank() != 1) return gather(parts, whole, 0);
    agree_to_gather(parts);
    in_step(doomed, "gather", [] { throw SystemError("the device fell off the bus"); });
  };
  EXPECT_THAT(common_error<SystemError>(call),
              HasSubstr("shoal::gather: failed on rank 1: the device fell off the bus"));
  EXPECT_FALSE(doomed.usable());
  EXPECT_EQ(reporters(), 1);
}

// In these, a kernel that was not aborted would hang the simulated device when memory is freed.

TEST_F(TimeoutUnneeded, AnAsynchronousErrorOfNcclReachesAllRanks) {
  if (!simulates_nccl()) GTEST_SKIP() << "needs NCCL's stand-in";
  const Tensor own = random({5}, 1);
  if (rank() == 2) setenv(kFault, "error", 1);
  EXPECT_THAT(
      common_error<SystemError>([&] { all_reduce(doomed, own, own); }),
      AllOf(HasSubstr("all_reduce: failed on rank 2"), HasSubstr("simulated network error")));
  EXPECT_FALSE(doomed.usable());
}

TEST_F(Timeout, NcclThatNeverFinishesIsAborted) {
  if (!simulates_nccl()) GTEST_SKIP() << "needs NCCL's stand-in";
  const Sharded parts = Sharded::from_local(doomed, random({rank(), 2}, 1));
  if (rank() == 2) setenv(kFault, "hang", 1);
  EXPECT_THAT(common_error<SystemError>([&] { all_gather(parts); }),
              HasSubstr("all_gather: timed out after 2 s with every rank waiting"));
}

TEST_F(TimeoutUnneeded, ANetworkThatNcclCannotUseIsFoundAtTheStart) {
  if (!simulates_nccl()) GTEST_SKIP() << "needs NCCL's stand-in";
  if (rank() == 2) setenv(kFault, "error", 1);
  EXPECT_THAT(common_error<SystemError>([&] { Communicator(ctx, MPI_COMM_WORLD); }),
              AllOf(HasSubstr("Communicator: failed on rank 2"), HasSubstr("transport = staged")));
}

}  // namespace
}  // namespace shoal::test
