#pragma once

// The CPU entry points of the matrix ops, for their Op descriptions.

#include <cstddef>

#include "shoal/op.hpp"
#include "src/cpu/batch.hpp"

namespace shoal::cpu {

Kernel inverse_kernel();
Kernel solve_kernel();
Kernel matmul_kernel();

/// For blocks of mixed sizes. These kernels take tables of offsets.
Planner inverse_planner(InstructionSet set);
Planner solve_planner(InstructionSet set);

}  // namespace shoal::cpu
