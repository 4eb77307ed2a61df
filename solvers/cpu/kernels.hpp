#pragma once

// The CPU entry points of the matrix ops, for their Op descriptions.

#include <cstddef>

#include "shoal/op.hpp"

namespace shoal::cpu {

Kernel inverse_kernel();
Kernel solve_kernel();
Kernel matmul_kernel();

}  // namespace shoal::cpu
