#pragma once

#include <functional>
#include <string>
#include <vector>

#include "shoal/distributed/communicator.hpp"

namespace shoal::cli {

/// One line of `shoal selftest`.
struct Check {
  std::string name;
  /// Collective. Returns what it covered, and throws Error on all ranks if a result is wrong.
  std::function<std::string()> run;
};

std::vector<Check> collective_checks(const Communicator& comm);

}  // namespace shoal::cli
