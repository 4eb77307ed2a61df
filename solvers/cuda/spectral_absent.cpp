// What a build without CUDA has in place of spectral.cpp.

#include "solvers/spectral/kernels.hpp"

namespace shoal::cuda {

Kernel spectral_kernel() { return {}; }

}  // namespace shoal::cuda
