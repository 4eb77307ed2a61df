#include "distributed/agreement.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <string>

#include "src/fail.hpp"

namespace shoal {
namespace {

// Every agreement reduces the same number of values, so that unlike calls still meet. A digest and
// its complement have maxima that are still complements only if all ranks gave the same one.
constexpr int kCall = 0;
constexpr int kNotCall = 1;
constexpr int kError = 2;
constexpr int kNotError = 3;
/// The number of ranks from the lowest that failed to the end, or 0.
constexpr int kFailedFromEnd = 4;
constexpr int kFirstVote = 5;
using Ballot = std::array<std::int64_t, kFirstVote + kMaxVotes>;

// An error travels as one of these letters followed by its message.
constexpr char kInvalidArgument = 'i';
constexpr char kSystemError = 's';
constexpr char kOtherError = 'e';

/// Empty if `work` succeeds.
std::string error_of(std::string_view op, const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const InvalidArgument& error) {
    return kInvalidArgument + std::string(error.what());
  } catch (const SystemError& error) {
    return kSystemError + std::string(error.what());
  } catch (const std::bad_alloc&) {
    return fmt::format("{}shoal::{}: out of memory", kSystemError, op);
  } catch (const std::exception& error) {
    return fmt::format("{}shoal::{}: {}", kOtherError, op, error.what());
  }
}

[[noreturn]] void throw_disagreement(MpiGroup& mpi, std::string_view op, std::int64_t own,
                                     const std::string& call) {
  const std::string first = mpi.broadcast(op, call, 0);
  std::int64_t of_first = mpi.rank() == 0 ? own : INT64_MIN;
  mpi.max(op, {&of_first, 1});
  std::int64_t from_end = own == of_first ? 0 : mpi.size() - mpi.rank();
  mpi.max(op, {&from_end, 1});
  const int other = mpi.size() - static_cast<int>(from_end);
  fail("Communicator", "the ranks disagree: rank 0 is in {}, but rank {} is in {}", first, other,
       mpi.broadcast(op, call, other));
}

[[noreturn]] void throw_error(MpiGroup& mpi, std::string_view op, const std::string& own,
                              const Ballot& ballot) {
  const int culprit = mpi.size() - static_cast<int>(ballot[kFailedFromEnd]);
  const std::string error = mpi.broadcast(op, own, culprit);
  std::string message = error.substr(1);
  if (ballot[kError] != ~ballot[kNotError]) message += fmt::format(" (on rank {})", culprit);
  if (error.front() == kInvalidArgument) throw InvalidArgument(message);
  if (error.front() == kSystemError) throw SystemError(message);
  throw Error(message);
}

}  // namespace

void agree(const Communicator& comm, std::string_view op, const CallTerms& terms,
           const std::function<void()>& work, std::span<std::int64_t> votes) {
  MpiGroup& mpi = comm.state().mpi;
  mpi.check_usable(op);
  const std::int64_t call = Digest(op, terms.digest()).value();
  const std::string error = error_of(op, work);
  const std::int64_t cause = error.empty() ? 0 : Digest(error).value();
  Ballot ballot{call, ~call, cause, ~cause, error.empty() ? 0 : mpi.size() - mpi.rank()};
  std::ranges::copy(votes, ballot.begin() + kFirstVote);
  mpi.max(op, ballot);
  if (ballot[kCall] != ~ballot[kNotCall]) {
    throw_disagreement(mpi, op, call, fmt::format("{}({})", op, terms.text()));
  }
  if (ballot[kFailedFromEnd] != 0) throw_error(mpi, op, error, ballot);
  std::copy_n(ballot.begin() + kFirstVote, votes.size(), votes.begin());
}

Failures agree_on_failures(const Communicator& comm, std::string_view op, bool replicated,
                           const std::function<Failures()>& work) {
  Failures own;
  std::int64_t most = 0;
  const auto run = [&] {
    own = work();
    most = own.count();
  };
  agree(comm, op, "computing", run, {&most, 1});
  Failures all;
  if (most == 0) return all;
  for (const Failures& part : from_every_rank(comm, op, own)) {
    if (!replicated || all.count() == 0) all.merge(part);
  }
  return all;
}

}  // namespace shoal
