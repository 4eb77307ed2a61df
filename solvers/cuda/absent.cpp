// What a build without CUDA has in place of this folder.

#include "solvers/cuda/kernels.hpp"

namespace shoal::cuda {

Kernel solver_kernel() { return {}; }
Kernel matmul_kernel() { return {}; }

}  // namespace shoal::cuda
