#include "src/cuda/queue_of.hpp"

#include "src/cuda/backend.hpp"

namespace shoal::cuda {

const Queue& queue_of(const Context& ctx) { return backend_of(ctx).queue(); }

}  // namespace shoal::cuda
