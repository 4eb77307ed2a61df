#pragma once

// The CUDA entry points of the matrix ops, for their Op descriptions.

#include "shoal/op.hpp"

namespace shoal::cuda {

/// For inverse and solve alike.
Kernel solver_kernel();
Kernel matmul_kernel();
/// For LU, Cholesky and all ops built on them.
Kernel factor_kernel();

}  // namespace shoal::cuda
