#include "distributed/nccl_transport.hpp"
#include "src/fail.hpp"

namespace shoal {

bool has_nccl() { return false; }

std::unique_ptr<Transport> make_nccl_transport(const Communicator& /*comm*/) {
  fail("Communicator", "this build has no NCCL");
}

}  // namespace shoal
