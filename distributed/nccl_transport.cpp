// NCCL has no time-out, and a fault in the network leaves its kernels running for ever. So the
// communicator is non-blocking, which lets it be aborted, and nothing here ever blocks on the GPU.

#include "distributed/nccl_transport.hpp"

#include <nccl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>
#include <new>
#include <optional>
#include <thread>
#include <utility>

#include "distributed/agreement.hpp"
#include "src/cuda/runtime.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

using Event = cuda::Owned<cudaEvent_t, cudaEventDestroy>;

Event make_event() {
  cudaEvent_t event = nullptr;
  cuda::check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  return Event(event);
}

/// Whether a call is complete. Throws if it failed.
bool check(ncclResult_t result, ncclComm_t comm) {
  if (result == ncclSuccess || result == ncclInProgress) return result == ncclSuccess;
  const std::string_view detail = ncclGetLastError(comm);
  fail<SystemError>("nccl", "{}{}{}", ncclGetErrorString(result), detail.empty() ? "" : ": ",
                    detail);
}

/// Complex numbers are added as pairs of reals.
ncclDataType_t type_to_add(DType dtype) {
  switch (real_of(dtype)) {
    case DType::int8:
      return ncclInt8;
    case DType::int32:
      return ncclInt32;
    case DType::int64:
      return ncclInt64;
    case DType::float32:
      return ncclFloat32;
    case DType::float64:
      return ncclFloat64;
    default:
      return ncclUint8;
  }
}

class NcclTransport final : public Transport {
 public:
  NcclTransport(Context& ctx, MpiGroup& mpi) : ctx_(ctx), mpi_(mpi), device_(ctx.device().index) {
    const cuda::DeviceScope scope(device_);
    // A stream of its own lets transfers overlap with the context's kernels.
    cudaStream_t stream = nullptr;
    cuda::check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    stream_.reset(stream);
    ready_ = make_event();
    std::ranges::generate(done_, make_event);
  }
  NcclTransport(const NcclTransport&) = delete;
  NcclTransport& operator=(const NcclTransport&) = delete;

  ~NcclTransport() override {
    closing_.emplace(device_, std::nothrow);
    // A rank that an exception is unwinding may be the only one here.
    if (comm_ != nullptr && mpi_.usable() && std::uncaught_exceptions() == 0 && finalize()) {
      ncclCommDestroy(std::exchange(comm_, nullptr));
    }
    abandon();
  }

  void join(std::string_view op, const ncclUniqueId& id) {
    const cuda::DeviceScope scope(device_);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    const ncclResult_t result =
        ncclCommInitRankConfig(&comm_, mpi_.size(), id, mpi_.rank(), &config);
    check(result, comm_);
    mpi_.wait(op, [&] { return is_idle(); });
  }

  [[nodiscard]] TransportKind kind() const override { return TransportKind::nccl; }

  [[nodiscard]] Tensor allocate(std::int64_t bytes) const override {
    return {ctx_, DType::uint8, Shape{bytes}};
  }

  void start(std::string_view op, const Parcels& parcels) override {
    start_group(op, [&] {
      for (const auto& [peer, bytes] : parcels.sends) {
        check(ncclSend(bytes.data(), bytes.size(), ncclUint8, peer, comm_, stream_.get()), comm_);
      }
      for (const auto& [peer, bytes] : parcels.receives) {
        check(ncclRecv(bytes.data(), bytes.size(), ncclUint8, peer, comm_, stream_.get()), comm_);
      }
    });
  }

  bool start_shortcut(std::string_view op, const Shortcut& shortcut) override {
    start_group(op, [&] { check(enqueue(shortcut), comm_); });
    return true;
  }

  void finish(std::string_view op) override {
    const cuda::DeviceScope scope(device_);
    cudaEvent_t done = done_[finished_++ % kMaxInFlight].get();
    mpi_.wait(op, [&] {
      const cudaError_t state = cudaEventQuery(done);
      if (state != cudaErrorNotReady) cuda::check(state, "finish a transfer");
      // Afterwards, because a kernel that met a fault may also end, without its data.
      return is_idle() && state == cudaSuccess;
    });
  }

  /// Aborting ends the kernels, so the memory that they used can be freed.
  void abandon() noexcept override {
    const cuda::DeviceScope scope(device_, std::nothrow);
    if (comm_ != nullptr) ncclCommAbort(std::exchange(comm_, nullptr));
  }

 private:
  /// Whether NCCL's last call has taken effect. Throws if anything has failed since the start.
  [[nodiscard]] bool is_idle() const {
    ncclResult_t state = ncclSuccess;
    check(ncclCommGetAsyncError(comm_, &state), comm_);
    return check(state, comm_);
  }

  template <class Calls>
  void start_group(std::string_view op, const Calls& calls) {
    const cuda::DeviceScope scope(device_);
    cuda::check(cudaEventRecord(ready_.get(), static_cast<cudaStream_t>(ctx_.stream())),
                "record an event");
    cuda::check(cudaStreamWaitEvent(stream_.get(), ready_.get(), 0), "order two streams");
    check(ncclGroupStart(), comm_);
    try {
      calls();
    } catch (...) {
      ncclGroupEnd();  // Or the caller's own NCCL calls would join the group.
      throw;
    }
    check(ncclGroupEnd(), comm_);
    // Until then the kernels are not on the stream.
    mpi_.wait(op, [&] { return is_idle(); });
    cuda::check(cudaEventRecord(done_[started_++ % kMaxInFlight].get(), stream_.get()),
                "record an event");
  }

  [[nodiscard]] ncclResult_t enqueue(const Shortcut& shortcut) const {
    const auto& [kind, from, to, root] = shortcut;
    const std::size_t bytes = static_cast<std::size_t>(from.count()) * size_of(from.dtype());
    if (kind == Shortcut::Kind::broadcast) {
      return ncclBroadcast(from.data(), to.data(), bytes, ncclUint8, root, comm_, stream_.get());
    }
    if (kind == Shortcut::Kind::all_gather) {
      return ncclAllGather(from.data(), to.data(), bytes, ncclUint8, comm_, stream_.get());
    }
    return ncclAllReduce(from.data(), to.data(), bytes / size_of(real_of(from.dtype())),
                         type_to_add(from.dtype()), ncclSum, comm_, stream_.get());
  }

  /// Waits for the other ranks, but not for long: nothing is in flight, so an abort loses nothing.
  /// MPI may be finalised by now.
  [[nodiscard]] bool finalize() const noexcept {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    ncclResult_t state = ncclCommFinalize(comm_);
    if (state == ncclSuccess) state = ncclInProgress;
    while (state == ncclInProgress && std::chrono::steady_clock::now() < deadline) {
      if (ncclCommGetAsyncError(comm_, &state) != ncclSuccess) return false;
      std::this_thread::yield();
    }
    return state == ncclSuccess;
  }

  /// Set by the destructor, and the last to go.
  std::optional<cuda::DeviceScope> closing_;
  Context& ctx_;
  MpiGroup& mpi_;
  int device_;
  ncclComm_t comm_ = nullptr;
  cuda::Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Event ready_;
  std::array<Event, kMaxInFlight> done_;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
};

}  // namespace

bool has_nccl() { return true; }

std::unique_ptr<Transport> make_nccl_transport(const Communicator& comm) {
  constexpr std::string_view kOp = "Communicator";
  MpiGroup& mpi = comm.state().mpi;
  std::unique_ptr<NcclTransport> transport;
  std::optional<Tensor> probe;
  ncclUniqueId id{};
  // Whatever one rank can fail at alone is settled before any enters NCCL.
  agree(comm, kOp, "starting NCCL", [&] {
    transport = std::make_unique<NcclTransport>(comm.context(), mpi);
    probe = transport->allocate(2);
    const cuda::DeviceScope scope(comm.context().device().index);
    if (comm.rank() == 0) check(ncclGetUniqueId(&id), nullptr);
  });
  mpi.broadcast(kOp, {id.internal, sizeof id.internal}, 0).copy(id.internal, sizeof id.internal);
  try {
    transport->join(kOp, id);
    // Connections are made when first used, so a network that NCCL cannot use shows only now.
    if (const int size = comm.size(); size > 1) {
      const std::span bytes(static_cast<std::byte*>(probe->view().data()), 2);
      transport->start(kOp, {{{(comm.rank() + 1) % size, bytes.first(1)}},
                             {{(comm.rank() + size - 1) % size, bytes.last(1)}}});
      transport->finish(kOp);
    }
  } catch (const std::exception& error) {
    const std::unique_ptr<NcclTransport> aborted_before_the_probe_is_freed = std::move(transport);
    if (!mpi.usable()) throw;
    mpi.give_up(kOp, fmt::format("{} (transport = staged works without NCCL)", error.what()));
  }
  agree(comm, kOp, "started NCCL", [] {});
  return transport;
}

}  // namespace shoal
