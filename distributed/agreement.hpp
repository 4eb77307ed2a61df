#pragma once

// How the ranks stay in step: whatever can fail on one rank runs inside agree().

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "distributed/call_terms.hpp"
#include "distributed/state.hpp"
#include "shoal/status.hpp"

namespace shoal {

/// Enough for a dtype, a shape and an order of axes.
inline constexpr int kMaxVotes = kMaxRank + 3;

/// Runs `work`, then one small all-reduce, which is all that success costs.
///
/// If `op` or `terms` differ between ranks, throws InvalidArgument quoting two of them. Otherwise,
/// if `work` threw anywhere, throws what the lowest such rank threw. Either way all ranks throw
/// the same type and text. `work` must not communicate. It may set `votes`, each of which is then
/// replaced by its maximum over the ranks.
void agree(const Communicator& comm, std::string_view op, const CallTerms& terms,
           const std::function<void()>& work, std::span<std::int64_t> votes = {});

/// Every rank's value. Call it after agree(), so that all ranks are known to be in the same call.
template <class T>
  requires std::is_trivially_copyable_v<T>
std::vector<T> from_every_rank(const Communicator& comm, std::string_view op, const T& own) {
  std::vector<T> all(static_cast<std::size_t>(comm.size()));
  comm.state().mpi.all_gather(op, std::as_bytes(std::span(&own, 1)),
                              std::as_writable_bytes(std::span(all)));
  return all;
}

/// Runs `work` as agree() does, and merges the failures that it returns on each rank. If the ranks
/// all compute the same matrices, they count once.
Failures agree_on_failures(const Communicator& comm, std::string_view op, bool replicated,
                           const std::function<Failures()>& work);

}  // namespace shoal
