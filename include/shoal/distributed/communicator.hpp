#pragma once

#include <mpi.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "shoal/context.hpp"

namespace shoal {

/// How a rank's tensors travel.
enum class TransportKind : std::uint8_t {
  mpi,     ///< From host memory.
  staged,  ///< From a GPU, through pinned host memory and MPI.
  nccl,    ///< From GPU to GPU.
};

std::string_view name_of(TransportKind kind);

struct CommunicatorOptions {
  /// How long a rank waits for the others before it throws SystemError.
  std::chrono::duration<double> timeout = std::chrono::minutes(30);
  /// Longer transfers are cut into messages of this size, which also bounds the memory used for
  /// packing. From 16 bytes to 1 GiB, and the same on every rank. 4 MiB, or 32 MiB on NCCL.
  std::optional<std::int64_t> message_bytes = std::nullopt;
  /// The same on every rank. By default NCCL, if the build has it and each rank has a GPU of its
  /// own. `nccl` makes anything else an error. `mpi` and `staged` both leave NCCL alone.
  std::optional<TransportKind> transport = std::nullopt;
};

/// The ranks that share tensors, and the context in which this rank computes.
///
/// Every function that takes a Communicator or a Sharded is collective: all ranks call it, in the
/// same order. If it fails on one rank, or the ranks' arguments differ, it throws the same
/// exception on all, and the communicator stays usable. Copies are handles to one communicator;
/// use them from one thread at a time. They may be destroyed after MPI_Finalize.
class Communicator {
 public:
  /// Works on a duplicate of `ranks`. `ctx` must exist, on the same device, whenever a collective
  /// call is made. Some ranks may compute on the CPU and others on GPUs.
  Communicator(Context& ctx, MPI_Comm ranks, const CommunicatorOptions& options = {});
  /// This process alone. It makes no MPI call, so MPI need not be initialised.
  explicit Communicator(Context& ctx);

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  [[nodiscard]] Context& context() const;

  [[nodiscard]] TransportKind transport() const;
  /// Why a rank with a GPU does not use NCCL, such as "ranks 0 and 1 share a GPU". Otherwise empty.
  [[nodiscard]] const std::string& transport_reason() const;

  /// False after a time-out or a failure in mid-transfer. Every later collective call throws at
  /// once.
  [[nodiscard]] bool usable() const;

  friend bool operator==(const Communicator&, const Communicator&) = default;

  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

/// This rank's GPU: its place among the ranks on its node, modulo the GPUs that it can see. If
/// there are none it is cuda:0, for which a Context gives the reason. Collective.
Device local_gpu(MPI_Comm ranks,
                 std::chrono::duration<double> timeout = CommunicatorOptions{}.timeout);

}  // namespace shoal
