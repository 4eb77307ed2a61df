// One type to a file, so that they compile side by side.

#include "solvers/cuda/fused.cuh"

namespace shoal::cuda {
template struct Fused<Complex<float>>;
}
