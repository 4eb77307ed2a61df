#pragma once

#include "src/cuda/runtime.hpp"

namespace shoal {
class Context;
}

namespace shoal::cuda {

/// A CUDA context's queue, for files that nvcc compiles. The backend's header would bring in fmt.
const Queue& queue_of(const Context& ctx);

}  // namespace shoal::cuda
