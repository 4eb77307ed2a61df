#pragma once

#include <mpi.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "distributed/roll_call.hpp"

namespace shoal {

/// MPI operations under way, and the memory that they use. If it is destroyed before they are
/// done, that memory is never freed: MPI can withdraw only a receive that has not begun, and may
/// touch the memory of anything else during any later call, the caller's included.
class MpiRequests {
 public:
  explicit MpiRequests(std::shared_ptr<const void> owner) : owner_(std::move(owner)) {
    requests_.reserve(2);
  }
  MpiRequests(const MpiRequests&) = delete;
  MpiRequests& operator=(const MpiRequests&) = delete;
  ~MpiRequests();

  /// A request for MPI to fill in. Receives are added before anything else.
  MPI_Request* add() { return &requests_.emplace_back(MPI_REQUEST_NULL); }
  MPI_Request* add_receive() {
    ++receives_;
    return add();
  }

 private:
  friend class MpiGroup;
  std::shared_ptr<const void> owner_;
  std::vector<MPI_Request> requests_;
  std::size_t receives_ = 0;
};

/// The ranks of a Communicator: their small host messages, the deadline of every wait, and the
/// failure after which they are out of step. `op` names the operation in the errors.
class MpiGroup {
 public:
  using Seconds = std::chrono::duration<double>;

  /// One rank, without MPI.
  MpiGroup() = default;
  MpiGroup(MPI_Comm parent, Seconds timeout);
  MpiGroup(const MpiGroup&) = delete;
  MpiGroup& operator=(const MpiGroup&) = delete;
  ~MpiGroup();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] MPI_Comm comm() const { return comm_; }
  [[nodiscard]] Seconds timeout() const { return timeout_; }

  [[nodiscard]] bool usable() const { return failure_.empty(); }
  /// Throws after a failure, or after MPI_Finalize.
  void check_usable(std::string_view op) const;
  /// True on one of the ranks that met the failure, so that a program can print it once.
  [[nodiscard]] bool reports_failure() const { return reporter_ == rank_; }

  /// Replaces each value with its maximum over the ranks.
  void max(std::string_view op, std::span<std::int64_t> values);
  /// The root's text.
  std::string broadcast(std::string_view op, std::string text, int root);
  /// Concatenates every rank's `own`.
  void all_gather(std::string_view op, std::span<const std::byte> own, std::span<std::byte> all);

  /// Polls `is_done`, and keeps MPI making progress. Throws SystemError at the deadline, or as soon
  /// as another rank has given up.
  void wait(std::string_view op, const std::function<bool()>& is_done);
  void wait(std::string_view op, MpiRequests& requests);

  /// For a fault of this rank that leaves it out of step. Tells the others, and throws SystemError.
  [[noreturn]] void give_up(std::string_view op, std::string_view cause);
  /// Gives up unless `code` is MPI_SUCCESS.
  void check(std::string_view op, int code);

 private:
  /// Checks that MPI can be called, and copies `bytes` to the start of `size` bytes of scratch.
  std::byte* stage(std::string_view op, std::span<const std::byte> bytes, std::size_t size);
  [[noreturn]] void end_with(std::string_view op, const Verdict& verdict);

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  Seconds timeout_{};
  /// None until the duplicate exists, since the caller's communicator is not shoal's to use.
  std::optional<RollCall> roll_call_;
  std::chrono::steady_clock::time_point last_listened_;
  std::string failure_;
  int reporter_ = -1;
  /// Small collectives go through here, since the caller's memory does not outlive a time-out.
  std::shared_ptr<std::vector<std::byte>> scratch_ = std::make_shared<std::vector<std::byte>>();
};

/// `count` as MPI takes it. Throws if it is too large.
int mpi_count(std::string_view op, std::size_t count);

}  // namespace shoal
