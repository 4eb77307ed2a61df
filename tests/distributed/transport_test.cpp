// Which GPU and which transport a rank gets.

#include <cstdlib>
#include <string>

#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

using testing::AnyOf;
using testing::HasSubstr;

class Transports : public DistributedTest {
 protected:
  /// Expects the sum of rank + 1 to be right on `ranks`.
  void expect_works(const Communicator& ranks) {
    const double own = rank() + 1;
    double sum = 0;
    const Tensor value(ranks.context(), DType::float64, Shape{});
    copy(ranks.context(), view(&own, {}), value);
    copy(ranks.context(), all_reduce(ranks, value).local(), view(&sum, {}));
    EXPECT_EQ(sum, comm.size() * (comm.size() + 1) / 2);
  }

  /// Whether main() had to let NCCL share GPUs.
  bool has_host_id = std::getenv("NCCL_HOSTID") != nullptr;
};

TEST_F(Transports, AreTheOnesUnderTest) { EXPECT_EQ(comm.transport(), tested_transport()); }

TEST_F(Transports, GpusGoRoundTheRanksOfANode) {
  const Index count = std::ssize(find_gpus().found);
  EXPECT_EQ(local_gpu(MPI_COMM_WORLD), Device::cuda(count == 0 ? 0 : rank() % count));
}

TEST_F(Transports, NcclIsRefusedOnTheCpu) {
  EXPECT_THAT(common_error<InvalidArgument>(
                  [&] { Communicator(host, MPI_COMM_WORLD, {.transport = TransportKind::nccl}); }),
              HasSubstr("NCCL was asked for, but rank 0 has no GPU"));
  EXPECT_EQ(Communicator(host, MPI_COMM_WORLD).transport_reason(), "");
}

TEST_F(Transports, NcclIsTheDefaultForRanksWithTheirOwnGpus) {
  if (tested_transport() != TransportKind::nccl) GTEST_SKIP() << "needs NCCL";
  const Communicator automatic(ctx, MPI_COMM_WORLD);
  EXPECT_EQ(automatic.transport(), TransportKind::nccl);
  expect_works(automatic);
}

TEST_F(Transports, RanksThatShareAGpuStageThroughMpi) {
  if (!tests_cuda() || has_host_id) GTEST_SKIP() << "needs a GPU that NCCL would not share";
  Context first({.device = Device::cuda(0)});
  const Communicator sharing(first, MPI_COMM_WORLD);
  EXPECT_EQ(sharing.transport(), TransportKind::staged);
  EXPECT_THAT(sharing.transport_reason(),
              AnyOf("ranks 0 and 1 share a GPU", "this build has no NCCL"));
  expect_works(sharing);
}

TEST_F(Transports, HostIdsLetNcclShareAGpu) {
  if (!is_simulated() || tested_transport() != TransportKind::nccl || has_host_id) {
    GTEST_SKIP() << "the real NCCL reads its host id once";
  }
  setenv("NCCL_HOSTID", std::to_string(rank()).c_str(), 1);
  Context first({.device = Device::cuda(0)});
  const Communicator sharing(first, MPI_COMM_WORLD);
  unsetenv("NCCL_HOSTID");
  EXPECT_EQ(sharing.transport(), TransportKind::nccl);
  expect_works(sharing);
}

TEST_F(Transports, CpusAndGpusWorkTogether) {
  if (!tests_cuda()) GTEST_SKIP() << "needs a GPU";
  const Communicator mixed(rank() == 1 ? host : ctx, MPI_COMM_WORLD);
  EXPECT_EQ(mixed.transport(), rank() == 1 ? TransportKind::mpi : TransportKind::staged);
  EXPECT_EQ(mixed.transport_reason(), rank() == 1 ? "" : "rank 1 has no GPU");
  expect_works(mixed);
}

TEST_F(Transports, AContextThatChangedDeviceIsRefused) {
  if (!tests_cuda()) GTEST_SKIP() << "needs a GPU";
  Context changing;
  const Communicator stale(changing, MPI_COMM_WORLD);
  changing = Context({.device = ctx.device()});
  EXPECT_THAT(common_error<InvalidArgument>([&] { all_reduce(stale, random({2}, 1)); }),
              HasSubstr("was made for cpu"));
}

}  // namespace
}  // namespace shoal::test
