// Which GPU and which transport a rank has.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <string>

#include "distributed/agreement.hpp"
#include "distributed/nccl_transport.hpp"
#include "shoal/gpu.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

constexpr std::string_view kOp = "Communicator";

/// Tells GPUs apart as NCCL does. Ordinals cannot, since Slurm may number every rank's GPU 0.
struct GpuIdentity {
  std::array<char, 48> uuid{};
  /// NCCL takes ranks that differ in NCCL_HOSTID for ranks on different nodes.
  std::size_t host = 0;

  friend auto operator<=>(const GpuIdentity&, const GpuIdentity&) = default;
};

GpuIdentity identify(Device device) {
  GpuIdentity identity;
  const std::string uuid = find_gpus().found.at(static_cast<std::size_t>(device.index)).uuid;
  uuid.copy(identity.uuid.data(), identity.uuid.size());
  if (const char* const host = std::getenv("NCCL_HOSTID")) {
    identity.host = std::hash<std::string_view>{}(host);
  }
  return identity;
}

/// The same on all ranks, and empty if NCCL is to be used.
std::string reason_against_nccl(const Communicator& comm, std::optional<TransportKind> wanted) {
  if (wanted && wanted != TransportKind::nccl) return "NCCL was not wanted";
  if (!wanted && comm.size() == 1) return "there is one rank";
  // Each is the number of ranks from the lowest such rank to the end, or 0.
  std::array<std::int64_t, 2> lacking{};
  GpuIdentity own;
  const auto look = [&] {
    const Device device = comm.context().device();
    lacking[0] = device.kind == DeviceKind::cuda ? 0 : comm.size() - comm.rank();
    lacking[1] = has_nccl() ? 0 : comm.size() - comm.rank();
    if (device.kind == DeviceKind::cuda) own = identify(device);
  };
  agree(comm, kOp, "finding GPUs", look, lacking);
  if (lacking[0] != 0) return fmt::format("rank {} has no GPU", comm.size() - lacking[0]);
  if (lacking[1] != 0) return "this build has no NCCL";
  std::map<GpuIdentity, int> users;
  int rank = 0;
  for (const GpuIdentity& identity : from_every_rank(comm, kOp, own)) {
    const auto [user, is_first] = users.emplace(identity, rank);
    if (!is_first) return fmt::format("ranks {} and {} share a GPU", user->second, rank);
    ++rank;
  }
  return {};
}

}  // namespace

void connect(const Communicator& comm, const CommunicatorOptions& options) {
  Communicator::State& state = comm.state();
  const std::string reason = reason_against_nccl(comm, options.transport);
  if (reason.empty()) {
    state.transport = make_nccl_transport(comm);
    // A launch costs about as much as moving a few MiB over NVLink.
    state.message_bytes = options.message_bytes.value_or(std::int64_t{32} << 20);
    state.fan = 8;
    return;
  }
  if (options.transport == TransportKind::nccl) fail(kOp, "NCCL was asked for, but {}", reason);
  state.transport = make_mpi_transport(comm.context(), state.mpi);
  if (comm.transport() == TransportKind::staged) state.transport_reason = reason;
  state.message_bytes = options.message_bytes.value_or(std::int64_t{4} << 20);
  state.fan = 4;
}

Device local_gpu(MPI_Comm ranks, std::chrono::duration<double> timeout) {
  constexpr std::string_view kName = "local_gpu";
  Context host;
  // The split has no deadline, but making this has waited for every rank under one.
  const Communicator comm(host, ranks, {.timeout = timeout, .transport = TransportKind::mpi});
  MpiGroup& mpi = comm.state().mpi;
  MPI_Comm node = MPI_COMM_NULL;
  mpi.check(kName, MPI_Comm_split_type(mpi.comm(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  int local_rank = 0;
  MPI_Comm_rank(node, &local_rank);
  MPI_Comm_free(&node);
  const Gpus gpus = find_gpus();
  return gpus.found.empty() ? Device::cuda(0) : gpus.for_local_rank(local_rank).device;
}

}  // namespace shoal
