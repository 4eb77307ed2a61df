#pragma once

#include "shoal/blocks.hpp"
#include "src/scalar.hpp"

namespace shoal::cpu {

/// matvec on blocks [first, last), in their order in memory. All three arrays have stride 1, and
/// alpha is not 0 in their dtype. Blocks above kLargestOwnBlock are left out.
struct BlockProducts {
  const BlockPlan::Tables& tables;
  ConstView a;
  ConstView x;
  View y;
  MatmulOptions options;
  Index first;
  Index last;
};

void multiply_blocks(InstructionSet set, const BlockProducts& products);

}  // namespace shoal::cpu
