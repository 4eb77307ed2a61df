#pragma once

#include <optional>

#include "shoal/distributed/communicator.hpp"

namespace shoal::cli {

/// In bytes, for all the ranks that draw on the same memory.
struct Shortage {
  double needed = 0;
  double available = 0;
};

/// Whether some node, or some control group such as Slurm's, lacks the `bytes` that each rank is
/// about to take. Linux would grant them, and later kill the process. Collective.
std::optional<Shortage> find_shortage(const Communicator& comm, double bytes);

}  // namespace shoal::cli
