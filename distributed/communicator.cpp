#include "shoal/distributed/communicator.hpp"

#include <array>

#include "distributed/agreement.hpp"
#include "distributed/state.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

bool has_valid_timeout(const CommunicatorOptions& options) { return options.timeout.count() > 0; }

/// A bad time-out is refused on all ranks, which takes a wait.
MpiGroup::Seconds working_timeout(const CommunicatorOptions& options) {
  return (has_valid_timeout(options) ? options : CommunicatorOptions{}).timeout;
}

void check_options(const Communicator& comm, const CommunicatorOptions& options) {
  constexpr std::string_view kOp = "Communicator";
  const auto& [timeout, message_bytes, transport] = options;
  const std::string terms = fmt::format("message_bytes {}, transport {}",
                                        message_bytes ? std::to_string(*message_bytes) : "default",
                                        transport ? name_of(*transport) : "default");
  agree(comm, kOp, terms, [&] {
    if (!has_valid_timeout(options)) {
      fail(kOp, "timeout is {} s, but must be positive", timeout.count());
    }
    if (message_bytes && (*message_bytes < 16 || *message_bytes > (1 << 30))) {
      fail(kOp, "message_bytes is {}, but must be from 16 to 2^30", *message_bytes);
    }
  });
}

}  // namespace

std::string_view name_of(TransportKind kind) {
  constexpr std::array<std::string_view, 3> kNames{"mpi", "staged", "nccl"};
  return kNames.at(static_cast<std::size_t>(kind));
}

Communicator::Communicator(Context& ctx, MPI_Comm ranks, const CommunicatorOptions& options)
    : state_(new State{&ctx, {ranks, working_timeout(options)}}) {
  check_options(*this, options);
  connect(*this, options);
}

Communicator::Communicator(Context& ctx) : state_(new State{&ctx, {}}) { connect(*this, {}); }

int Communicator::rank() const { return state_->mpi.rank(); }
int Communicator::size() const { return state_->mpi.size(); }
Context& Communicator::context() const { return *state_->context; }
TransportKind Communicator::transport() const { return state_->transport->kind(); }
const std::string& Communicator::transport_reason() const { return state_->transport_reason; }
bool Communicator::usable() const { return state_->mpi.usable(); }

}  // namespace shoal
