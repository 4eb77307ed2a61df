#pragma once

#include "shoal/distributed/sharded.hpp"
#include "src/elementwise/generate.hpp"

namespace shoal {

/// Collective.
void generate(const Rule& rule, const Sharded& out);

}  // namespace shoal
