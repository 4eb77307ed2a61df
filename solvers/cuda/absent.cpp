// What a build without CUDA has in place of this folder.

#include "solvers/blocks/move.hpp"
#include "solvers/cuda/kernels.hpp"

namespace shoal::cuda {

Kernel solver_kernel() { return {}; }
Kernel matmul_kernel() { return {}; }
Kernel factor_kernel() { return {}; }
void move_blocks(const Context&, const BlockMove&) {}

}  // namespace shoal::cuda
