// Stand-ins for NCCL, on MPI. Every call is as late as a non-blocking communicator allows.
//
// While SHOAL_SIMULATED_NCCL_FAULT is set, this process's new kernels never end: silently if it is
// "hang", and otherwise with an asynchronous error.

#include <mpi.h>
#include <nccl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/simulated/device.hpp"

using namespace shoal::simulated;

namespace {

/// One call. MPI works on copies, because device memory is readable only while a kernel runs.
struct Call {
  const void* from;
  std::size_t from_bytes;
  void* to;
  std::size_t to_bytes;
  std::function<void(Call&, MPI_Comm)> post;
  std::vector<char> out = {};
  std::vector<char> in = {};
  MPI_Request request = MPI_REQUEST_NULL;
  bool is_receive = false;
};

}  // namespace

struct ncclComm {  // NOLINT(readability-identifier-naming): NCCL's opaque type
  MPI_Comm mpi = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
  int device = current_device();
  ncclResult_t error = ncclSuccess;
  /// What takes effect after two polls.
  std::function<void()> in_progress = nullptr;
  int polls = 0;
  int kernels = 0;
  bool finalized = false;
  bool gone = false;
};

namespace {

// Never destroyed, so that a late use is caught, and MPI may finish what an abort left.
auto& kept = *new std::vector<std::shared_ptr<void>>;

struct Group {
  int depth = 0;
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;
  std::vector<Call> calls;
};
thread_local Group group;

void require_live(ncclComm_t comm) {
  require(!comm->gone, "an NCCL communicator was used after its end");
  require(current_device() == comm->device, "NCCL's GPU is not the current one");
}

void require_idle(ncclComm_t comm) {
  require_live(comm);
  require(!comm->finalized, "an NCCL communicator was used after ncclCommFinalize");
  require(!comm->in_progress, "NCCL was called while a call was in progress");
  require(comm->error == ncclSuccess, "an NCCL communicator that failed must be aborted");
}

ncclResult_t defer(ncclComm_t comm, std::function<void()> effect) {
  comm->in_progress = std::move(effect);
  comm->polls = 0;
  return ncclInProgress;
}

bool is_done(Call& call) {
  int done = 0;
  MPI_Status status{};
  const bool was_pending = call.request != MPI_REQUEST_NULL;
  MPI_Test(&call.request, &done, &status);
  if (done == 0 || !was_pending) return done != 0;
  int bytes = 0;
  if (call.is_receive) MPI_Get_count(&status, MPI_BYTE, &bytes);
  require(!call.is_receive || bytes == std::ssize(call.in),
          "a send and its receive differ in size");
  require(std::equal(call.out.begin(), call.out.end(), static_cast<const char*>(call.from)),
          "a buffer changed while NCCL was sending it");
  std::ranges::copy(call.in, static_cast<char*>(call.to));
  return true;
}

void launch(ncclComm_t comm, cudaStream_t stream, const std::shared_ptr<std::vector<Call>>& calls) {
  const char* const fault = std::getenv("SHOAL_SIMULATED_NCCL_FAULT");
  if (fault != nullptr && std::string_view(fault) != "hang") comm->error = ncclRemoteError;
  ++comm->kernels;
  enqueue_until(stream, [comm, calls, stuck = fault != nullptr, posted = false]() mutable {
    if (comm->gone) kept.push_back(calls);
    if (comm->gone || stuck) return comm->gone;
    bool done = true;
    for (Call& call : *calls) {
      if (!posted) {
        const auto* const from = static_cast<const char*>(call.from);
        call.out.assign(from, from + call.from_bytes);
        call.in.resize(call.to_bytes);
        call.post(call, comm->mpi);
      }
      done &= is_done(call);
    }
    posted = true;
    comm->kernels -= done ? 1 : 0;
    return done;
  });
}

ncclResult_t add(ncclComm_t comm, cudaStream_t stream, Call call) {
  require_idle(comm);
  require(call.from_bytes + call.to_bytes > 0, "an NCCL call has a count of zero");
  require((call.from_bytes == 0 || is_device_memory(call.from, call.from_bytes)) &&
              (call.to_bytes == 0 || is_device_memory(call.to, call.to_bytes)),
          "NCCL needs device memory");
  require(group.calls.empty() || (group.comm == comm && group.stream == stream),
          "a group of several communicators or streams is not simulated");
  ncclGroupStart();
  group.comm = comm;
  group.stream = stream;
  group.calls.push_back(std::move(call));
  return ncclGroupEnd();
}

/// The MPI type, and its size.
std::pair<MPI_Datatype, std::size_t> type_of(ncclDataType_t type) {
  if (type == ncclFloat64) return {MPI_DOUBLE, 8};
  if (type == ncclFloat32) return {MPI_FLOAT, 4};
  // Unsigned, so that sums wrap.
  if (type == ncclInt64) return {MPI_UINT64_T, 8};
  if (type == ncclInt32) return {MPI_UINT32_T, 4};
  require(type == ncclInt8 || type == ncclUint8, "this NCCL type is not simulated");
  return {MPI_UINT8_T, 1};
}

void require_peer(ncclComm_t comm, int peer) {
  require(peer >= 0 && peer < comm->size && peer != comm->rank, "an NCCL peer is not another rank");
}

/// What an ncclUniqueId holds: where the ranks meet.
struct Meeting {
  int host;
  int tag;
};

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static int made = 0;
  Meeting meeting{0, 20000 + made++ % 10000};
  MPI_Comm_rank(MPI_COMM_WORLD, &meeting.host);
  std::memcpy(id->internal, &meeting, sizeof meeting);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* made, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  require(config->magic == 0xcafebeef, "start from NCCL_CONFIG_INITIALIZER");
  require(config->blocking == 0, "a blocking NCCL communicator cannot be aborted safely");
  Meeting meeting{};
  std::memcpy(&meeting, id.internal, sizeof meeting);
  require(meeting.tag >= 20000, "this is not an id from ncclGetUniqueId");
  const auto [host, tag] = meeting;
  const char* const host_id = std::getenv("NCCL_HOSTID");
  // The rank, its place in the world, its GPU and its node.
  using Member = std::array<int, 4>;
  Member own{rank, 0, current_device(),
             static_cast<int>(std::hash<std::string_view>{}(host_id != nullptr ? host_id : ""))};
  MPI_Comm_rank(MPI_COMM_WORLD, &own[1]);
  std::vector<Member> members(size, own);
  if (own[1] == host) {
    for (int i = 1; i < size; ++i) {
      MPI_Recv(&own, 4, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      members.at(own[0]) = own;
    }
    for (const Member& member : members) {
      if (member[1] != host)
        MPI_Send(members.data(), 4 * size, MPI_INT, member[1], tag, MPI_COMM_WORLD);
    }
  } else {
    MPI_Send(&own, 4, MPI_INT, host, tag, MPI_COMM_WORLD);
    MPI_Recv(members.data(), 4 * size, MPI_INT, host, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  std::vector<int> places;
  std::set<std::pair<int, int>> gpus;
  for (const Member& member : members) {
    places.push_back(member[1]);
    gpus.emplace(member[2], member[3]);
  }
  auto comm = std::make_shared<ncclComm>(ncclComm{.rank = rank, .size = size});
  MPI_Group ranks = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &ranks);
  MPI_Group_incl(ranks, size, places.data(), &ranks);
  MPI_Comm_create_group(MPI_COMM_WORLD, ranks, tag, &comm->mpi);
  kept.push_back(comm);
  *made = comm.get();
  return defer(*made, [comm = *made, shared = std::ssize(gpus) < size] {
    if (shared) comm->error = ncclInvalidUsage;
  });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  require_live(comm);
  if (comm->in_progress && ++comm->polls == 2) std::exchange(comm->in_progress, nullptr)();
  *state = comm->in_progress ? ncclInProgress : comm->error;
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  require_idle(comm);
  return defer(comm, [comm] { comm->finalized = true; });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  require(comm->finalized && comm->kernels == 0, "ncclCommDestroy would block");
  return ncclCommAbort(comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  require_live(comm);
  comm->gone = true;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "a simulated network error" : "invalid usage";
}

const char* ncclGetLastError(ncclComm_t) { return ""; }

ncclResult_t ncclGroupStart() {
  ++group.depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  require(group.depth > 0, "ncclGroupEnd has no ncclGroupStart");
  if (--group.depth > 0 || group.calls.empty()) return ncclSuccess;
  const auto calls = std::make_shared<std::vector<Call>>(std::exchange(group.calls, {}));
  return defer(group.comm,
               [comm = group.comm, stream = group.stream, calls] { launch(comm, stream, calls); });
}

ncclResult_t ncclSend(const void* from, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  require_peer(comm, peer);
  const auto post = [=](Call& call, MPI_Comm mpi) {
    MPI_Issend(call.out.data(), call.out.size(), MPI_BYTE, peer, 0, mpi, &call.request);
  };
  return add(comm, stream, {from, count * type_of(type).second, nullptr, 0, post});
}

ncclResult_t ncclRecv(void* to, std::size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  require_peer(comm, peer);
  const auto post = [=](Call& call, MPI_Comm mpi) {
    call.is_receive = true;
    MPI_Irecv(call.in.data(), call.in.size(), MPI_BYTE, peer, 0, mpi, &call.request);
  };
  return add(comm, stream, {nullptr, 0, to, count * type_of(type).second, post});
}

ncclResult_t ncclBroadcast(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  const std::size_t bytes = count * type_of(type).second;
  const auto post = [=](Call& call, MPI_Comm mpi) {
    std::ranges::copy(call.out, call.in.begin());
    MPI_Ibcast(call.in.data(), bytes, MPI_BYTE, root, mpi, &call.request);
  };
  return add(comm, stream, {from, comm->rank == root ? bytes : 0, to, bytes, post});
}

ncclResult_t ncclAllGather(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  const std::size_t bytes = count * type_of(type).second;
  const auto post = [=](Call& call, MPI_Comm mpi) {
    MPI_Iallgather(call.out.data(), bytes, MPI_BYTE, call.in.data(), bytes, MPI_BYTE, mpi,
                   &call.request);
  };
  return add(comm, stream, {from, bytes, to, bytes * comm->size, post});
}

ncclResult_t ncclAllReduce(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  require(op == ncclSum, "NCCL's min and max drop NaN");
  const auto post = [=](Call& call, MPI_Comm mpi) {
    MPI_Iallreduce(call.out.data(), call.in.data(), count, type_of(type).first, MPI_SUM, mpi,
                   &call.request);
  };
  const std::size_t bytes = count * type_of(type).second;
  return add(comm, stream, {from, bytes, to, bytes, post});
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
