#pragma once

// The memory that a job takes if its values are held whole.

#include <string>

#include "cli/script/schedule.hpp"

namespace shoal::cli {

/// The most bytes that this rank holds at once.
double peak_bytes(const Schedule& schedule, int rank);

/// A table of the steps, with the memory at each of the rank that holds the most.
std::string describe_schedule(const Schedule& schedule);

}  // namespace shoal::cli
