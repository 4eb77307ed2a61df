#pragma once

#include <cstdint>
#include <optional>

#include "distributed/mpi_transport.hpp"
#include "shoal/distributed/sharded.hpp"

namespace shoal {

struct Communicator::State {
  Context* context;
  std::int64_t message_bytes;
  MpiTransport mpi;
  /// Two messages' worth of bytes, for tensors whose strides differ from the order on the wire.
  std::optional<Tensor> packing = std::nullopt;
};

struct ShardedAccess {
  /// For parts on which the ranks have already agreed. Not collective.
  static Sharded assemble(Communicator comm, Tensor local, Distribution distribution) {
    return {std::move(comm), std::move(local), std::move(distribution)};
  }
};

}  // namespace shoal
