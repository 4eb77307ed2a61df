#pragma once

// What carries a plan's messages: MPI for host memory, NCCL for device memory.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "distributed/mpi_group.hpp"
#include "shoal/distributed/communicator.hpp"
#include "shoal/tensor.hpp"

namespace shoal {

/// Contiguous bytes, never none, on their way to or from another rank.
template <class Byte>
struct Parcel {
  int peer = 0;
  std::span<Byte> bytes = {};
};

struct Parcels {
  std::vector<Parcel<const std::byte>> sends = {};
  std::vector<Parcel<std::byte>> receives = {};
  /// Keeps their memory alive.
  std::shared_ptr<const void> owner = nullptr;
};

/// A whole transfer that a transport may have a routine for. The views are packed in one order.
struct Shortcut {
  enum class Kind : std::uint8_t { broadcast, all_gather, sum };
  Kind kind;
  /// A broadcast reads it on the root only. The parts of an all-gather are equal runs of `to`.
  ConstView from;
  View to;
  int root = 0;
};

/// Every wait is MpiGroup::wait(), and so has its deadline.
class Transport {
 public:
  static constexpr int kMaxInFlight = 2;

  virtual ~Transport() = default;

  [[nodiscard]] virtual TransportKind kind() const = 0;

  /// Bytes to pack messages in. A staged transport carries no other memory.
  [[nodiscard]] virtual Tensor allocate(std::int64_t bytes) const = 0;

  /// Starts the parcels on their way, once the work already queued in the context is complete.
  virtual void start(std::string_view op, const Parcels& parcels) = 0;

  /// The same for a shortcut. Returns false, on all ranks, if the transport has no such routine.
  virtual bool start_shortcut(std::string_view /*op*/, const Shortcut& /*shortcut*/) {
    return false;
  }

  /// Waits for the oldest of what was started.
  virtual void finish(std::string_view op) = 0;

  /// Stops whatever is in flight, as far as that can be done. The transport is not used again.
  virtual void abandon() noexcept = 0;
};

/// Stages through pinned memory if the context is on a GPU. Not collective.
std::unique_ptr<Transport> make_mpi_transport(Context& ctx, MpiGroup& mpi);

/// Chooses the communicator's transport, and sets it up. Collective.
void connect(const Communicator& comm, const CommunicatorOptions& options);

}  // namespace shoal
