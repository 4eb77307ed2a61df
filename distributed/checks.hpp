#pragma once

// Checks on one rank's arguments, for use inside agree().

#include <string_view>

#include "shoal/distributed/sharded.hpp"

namespace shoal {

/// The array, which must be present, have memory, and be where the communicator's context runs.
const Tensor& checked_array(const Communicator& comm, std::string_view op, const LocalArray& array);

void check_axis(std::string_view op, const Shape& shape, int axis);

/// Whether `distribution` splits `shape` over the ranks of `comm`, or replicates it.
void check_distribution(const Communicator& comm, std::string_view op, const Shape& shape,
                        const Distribution& distribution);

}  // namespace shoal
