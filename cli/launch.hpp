#pragma once

#include <mpi.h>

#include <optional>

#include "cli/request.hpp"

namespace shoal::cli {

/// This process's place among those that a launcher started. Without a launcher MPI is left alone,
/// because starting it takes longer than most runs.
class Launch {
 public:
  /// Ends the program if the launcher's processes cannot form one job, or some never join it.
  explicit Launch(const Resources& resources);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch();

  [[nodiscard]] bool has_mpi() const { return has_mpi_; }
  /// Among the ranks on this node.
  [[nodiscard]] int local_rank() const { return local_rank_; }
  /// So many that the node's ranks together have no more threads than cores.
  [[nodiscard]] int threads() const { return threads_; }

  /// Ends all ranks, for when they can no longer agree to end. Those with a later `turn` than 0
  /// wait before they speak, so that the job ends with one message.
  [[noreturn]] static void abort(std::string_view message, int turn);
  /// By the launcher's word, which holds even when MPI has failed.
  static int rank();

 private:
  void share_cores();

  double timeout_seconds_;
  bool has_mpi_ = false;
  int local_rank_ = 0;
  int threads_;
};

}  // namespace shoal::cli
