#pragma once

#include <optional>

#include "cli/request.hpp"
#include "shoal/distributed/communicator.hpp"

namespace shoal::cli {

/// This process's place among those that a launcher started. Without a launcher MPI is left alone,
/// because starting it takes longer than most runs.
class Job {
 public:
  Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  [[nodiscard]] const Communicator& comm() const { return comm_; }

  /// Sets up the context that comm() computes in. Not collective.
  void use(const Resources& resources);

  /// Ends all ranks, for when they can no longer agree to end.
  [[noreturn]] static void abort(int status);

 private:
  Context context_;
  Communicator comm_;
  /// The most ranks that may run on any one of this rank's cores.
  int ranks_per_core_ = 1;
};

}  // namespace shoal::cli
