#include "shoal/distributed/communicator.hpp"

#include "distributed/agreement.hpp"
#include "distributed/state.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

bool has_valid_timeout(const CommunicatorOptions& options) { return options.timeout.count() > 0; }

}  // namespace

Communicator::Communicator(Context& ctx, MPI_Comm ranks, const CommunicatorOptions& options)
    // Bad options are refused on all ranks below, which takes a working transport.
    : state_(new State{
          &ctx,
          options.message_bytes,
          {ranks, (has_valid_timeout(options) ? options : CommunicatorOptions{}).timeout}}) {
  constexpr std::string_view kOp = "Communicator";
  agree(*this, kOp, fmt::format("message_bytes {}", options.message_bytes), [&] {
    if (!has_valid_timeout(options)) {
      fail(kOp, "timeout is {} s, but must be positive", options.timeout.count());
    }
    if (options.message_bytes < 16 || options.message_bytes > (1 << 30)) {
      fail(kOp, "message_bytes is {}, but must be from 16 to 2^30", options.message_bytes);
    }
  });
}

Communicator::Communicator(Context& ctx)
    : state_(new State{&ctx, CommunicatorOptions{}.message_bytes, {}}) {}

int Communicator::rank() const { return state_->mpi.rank(); }
int Communicator::size() const { return state_->mpi.size(); }
Context& Communicator::context() const { return *state_->context; }
bool Communicator::usable() const { return state_->mpi.usable(); }

}  // namespace shoal
