#pragma once

#include <string_view>

#include "shoal/distributed/sharded.hpp"
#include "shoal/split.hpp"

namespace shoal {

/// all_reduce() as a part of `op`, which its errors name.
void reduce_over_ranks(const Communicator& comm, std::string_view op, const LocalArray& own,
                       const LocalArray& total, Combine how);

}  // namespace shoal
