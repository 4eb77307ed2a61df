#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "distributed/mpi_group.hpp"
#include "distributed/transport.hpp"
#include "shoal/distributed/sharded.hpp"

namespace shoal {

struct Communicator::State {
  Context* context;
  MpiGroup mpi;
  /// The context's, when the transport was chosen.
  Device device = context->device();
  std::unique_ptr<Transport> transport = nullptr;
  std::string transport_reason = {};
  std::int64_t message_bytes = 0;
  /// As in Traffic.
  int fan = 1;
  /// For messages that cannot go straight from or to a tensor's memory.
  std::optional<Tensor> packing = std::nullopt;
  /// For the pieces that a reduction combines, on the context's device.
  std::optional<Tensor> scratch = std::nullopt;
};

struct ShardedAccess {
  /// For parts on which the ranks have already agreed. Not collective.
  static Sharded assemble(Communicator comm, Tensor local, Distribution distribution) {
    return {std::move(comm), std::move(local), std::move(distribution)};
  }
};

}  // namespace shoal
