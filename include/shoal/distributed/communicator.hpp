#pragma once

#include <mpi.h>

#include <chrono>
#include <cstdint>
#include <memory>

#include "shoal/context.hpp"

namespace shoal {

struct CommunicatorOptions {
  /// How long a rank waits for the others before it throws SystemError.
  std::chrono::duration<double> timeout = std::chrono::minutes(30);
  /// Longer transfers are cut into messages of this size, which also bounds the memory used for
  /// packing. From 16 bytes to 1 GiB, and the same on every rank.
  std::int64_t message_bytes = std::int64_t{4} << 20;
};

/// The ranks that share tensors, and the context in which this rank computes.
///
/// Every function that takes a Communicator or a Sharded is collective: all ranks call it, in the
/// same order. If it fails on one rank, or the ranks' arguments differ, it throws the same
/// exception on all, and the communicator stays usable. Copies are handles to one communicator;
/// use them from one thread at a time. They may be destroyed after MPI_Finalize.
class Communicator {
 public:
  /// Works on a duplicate of `ranks`. `ctx` must exist whenever a collective call is made.
  Communicator(Context& ctx, MPI_Comm ranks, const CommunicatorOptions& options = {});
  /// This process alone. It makes no MPI call, so MPI need not be initialised.
  explicit Communicator(Context& ctx);

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  [[nodiscard]] Context& context() const;

  /// False after a time-out or a failure of MPI. Every later collective call throws at once.
  [[nodiscard]] bool usable() const;

  friend bool operator==(const Communicator&, const Communicator&) = default;

  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace shoal
