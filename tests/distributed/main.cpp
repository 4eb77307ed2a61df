// Every rank runs every test. Use EXPECT, since a rank that returns early falls out of step.

#include <gtest/gtest.h>
#include <mpi.h>

#include <cstdlib>
#include <string>

#include "tests/distributed/support.hpp"

namespace {

/// Makes NCCL take the ranks for separate nodes, joined by sockets on loopback. It would refuse
/// ranks that share a GPU otherwise.
void let_nccl_share_gpus(int rank) {
  setenv("NCCL_HOSTID", ("rank" + std::to_string(rank)).c_str(), 1);
  setenv("NCCL_NET", "Socket", 1);
  setenv("NCCL_P2P_DISABLE", "1", 1);
  setenv("NCCL_SHM_DISABLE", "1", 1);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace shoal;
  if (test::lacks_device()) return test::kSkipped;
  MPI_Init(&argc, &argv);
  testing::InitGoogleTest(&argc, argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  setenv("NCCL_SOCKET_IFNAME", "lo", 0);
  if (test::tested_transport() == TransportKind::nccl && std::ssize(find_gpus().found) < size) {
    let_nccl_share_gpus(rank);
  }
  // Both outlive MPI_Finalize.
  Context ctx({.device = test::tests_cuda() ? local_gpu(MPI_COMM_WORLD) : Device::cpu(),
               .own_stream = test::tests_cuda(),
               .threads = 2});
  const Communicator comm(ctx, MPI_COMM_WORLD, test::tested_options());
  test::DistributedTest::world = &comm;
  const int status = RUN_ALL_TESTS();
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized == 0) MPI_Finalize();
  return status;
}
