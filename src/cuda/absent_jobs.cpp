// A build without CUDA can make no CUDA context, so these only complete the link.

#include "src/conv/job.hpp"
#include "src/elementwise/job.hpp"
#include "src/fail.hpp"
#include "src/reduction/job.hpp"

namespace shoal::cuda {
namespace {

[[noreturn]] void refuse() { fail<SystemError>("Context", "this build has no CUDA backend"); }

}  // namespace

void run(const Context&, const ElementwiseJob&) { refuse(); }

std::size_t workspace_size(const Context&, const ReductionJob&) { refuse(); }
void run(const Context&, const ReductionJob&, std::byte*) { refuse(); }

std::size_t workspace_size(const Context&, const ConvJob&) { refuse(); }
void run(const Context&, const ConvJob&, std::byte*) { refuse(); }

}  // namespace shoal::cuda
