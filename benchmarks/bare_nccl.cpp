#include <nccl.h>

#include <memory>
#include <stdexcept>

#include "benchmarks/bare.hpp"

namespace race {
namespace {

void check(ncclResult_t result) {
  if (result != ncclSuccess) throw std::runtime_error(ncclGetErrorString(result));
}

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

}  // namespace

Bare make_bare() {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const shoal::Device gpu = shoal::local_gpu(MPI_COMM_WORLD);
  check(cudaSetDevice(gpu.index));
  ncclUniqueId id{};
  if (rank == 0) check(ncclGetUniqueId(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclComm_t handle = nullptr;
  check(ncclCommInitRank(&handle, size, id, rank));
  const std::shared_ptr<ncclComm> comm(handle, ncclCommDestroy);

  // `extra` is what the routine takes between the type and the communicator.
  const auto call = [comm](auto routine, auto... extra) -> Bare::Call {
    return [=](float* from, float* to, int count) {
      check(routine(from, to, count, ncclFloat32, extra..., comm.get(), nullptr));
      check(cudaStreamSynchronize(nullptr));
    };
  };
  return {.name = "NCCL",
          .transport = shoal::TransportKind::nccl,
          .context = {.device = gpu},
          .scatter = call(ncclScatter, 0),
          .gather = call(ncclGather, 0),
          .all_gather = call(ncclAllGather),
          .broadcast = call(ncclBroadcast, 0),
          .sum = call(ncclAllReduce, ncclSum),
          .all_to_all = call(ncclAlltoAll)};
}

}  // namespace race
