#pragma once

#include <mpi.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace shoal {

// The tags of a Communicator's messages.
inline constexpr int kTensorTag = 0;
inline constexpr int kAgreementTag = 1;
inline constexpr int kNoticeTag = 2;

/// Why a Communicator can no longer be used.
struct Verdict {
  /// Follows the name of an operation, as in "timed out after 2 s waiting for rank 1".
  std::string cause;
  /// One rank that is known to have this verdict.
  int reporter = 0;
};

std::string timed_out(std::chrono::duration<double> timeout, std::string_view circumstance);

/// Spreads the news of a failure when collectives no longer work, in messages that are small enough
/// to be sent without a receiver. MPI's errors are ignored, since nothing more could be done.
class RollCall {
 public:
  RollCall(MPI_Comm comm, std::chrono::duration<double> timeout);

  /// The verdict, if another rank has reached one or is calling the roll. Otherwise returns at
  /// once.
  std::optional<Verdict> listen();

  /// After a time-out: asks who else is waiting, and tells them who is not. Takes about a second.
  Verdict call();

  void announce(const Verdict& verdict);

 private:
  struct Notice;
  std::optional<Notice> receive();
  void send(const Notice& notice, std::optional<int> to);
  template <class OnNotice>
  std::optional<Verdict> answer_for(std::chrono::duration<double> time, const OnNotice& on_notice);

  MPI_Comm comm_;
  int rank_ = 0;
  int size_ = 1;
  std::chrono::duration<double> timeout_;
  /// How long a rank that is waiting may take to answer.
  std::chrono::duration<double> grace_;
};

}  // namespace shoal
