#pragma once

// Checks on one rank's arguments, for use inside agree().

#include <optional>
#include <string>
#include <string_view>

#include "shoal/distributed/sharded.hpp"

namespace shoal {

/// The array, which must be present, have memory, and be where the communicator's context runs.
const Tensor& checked_array(const Communicator& comm, std::string_view op, const LocalArray& array);

/// Whether elements can be written to `target`.
void check_target(std::string_view op, const Tensor& target,
                  std::string_view name = "the destination");

void check_root(const Communicator& comm, std::string_view op, int root);

void check_axis(std::string_view op, const Shape& shape, int axis);

/// Whether `distribution` splits `shape` over the ranks of `comm`, or replicates it.
void check_distribution(const Communicator& comm, std::string_view op, const Shape& shape,
                        const Distribution& distribution);

/// The dtype and shape of an array, for agree(), with "*" for an extent that may differ by rank.
std::string terms_of(const LocalArray& local, std::optional<int> free_axis = std::nullopt);

}  // namespace shoal
