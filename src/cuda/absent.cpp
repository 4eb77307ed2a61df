// What a build without CUDA has in place of this folder.

#include "shoal/gpu.hpp"
#include "src/backend.hpp"
#include "src/fail.hpp"

namespace shoal {

Gpus find_gpus() { return {{}, "this build of shoal has no CUDA backend"}; }

std::unique_ptr<Backend> make_cuda_backend(ContextOptions&) {
  fail<SystemError>("Context", "there is no GPU to use: {}", find_gpus().why_none);
}

}  // namespace shoal
