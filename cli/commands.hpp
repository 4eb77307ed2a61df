#pragma once

// The commands. All ranks run them, and return the same status or throw the same error.

#include <cstdint>

#include "cli/request.hpp"
#include "shoal/distributed/communicator.hpp"

namespace shoal::cli {

enum class Exit : std::uint8_t { done = 0, matrices_failed = 1, bad_input = 2, machine_failed = 3 };

Exit run(const Communicator& comm, const RunOp& command);
Exit run(const Communicator& comm, const Generate& command);
Exit run(const Communicator& comm, const Bench& command);
Exit run(const Communicator& comm, const Info& command);

}  // namespace shoal::cli
