#include "shoal/gpu.hpp"

#include "src/fail.hpp"

namespace shoal {

const Gpu& Gpus::for_local_rank(int local_rank) const {
  if (found.empty()) fail<SystemError>("Context", "there is no GPU to use: {}", why_none);
  if (local_rank < 0) fail("Context", "the node-local rank is {}", local_rank);
  return found[static_cast<std::size_t>(local_rank) % found.size()];
}

}  // namespace shoal
