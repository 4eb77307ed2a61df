#pragma once

#include <memory>

#include "distributed/transport.hpp"

namespace shoal {

/// Whether this build has NCCL.
bool has_nccl();

/// Collective, and every rank has a GPU that NCCL takes for its own.
std::unique_ptr<Transport> make_nccl_transport(const Communicator& comm);

}  // namespace shoal
