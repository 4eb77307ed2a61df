#pragma once

// One call through each interface, on one thread. A run is valid while its workload is, and throws
// if the call fails.

#include <filesystem>

#include "benchmarks/survey/workload.hpp"

namespace survey {

Run through_cpp(shoal::Context& ctx, const Workload& work);
Run through_kokkos(shoal::Context& ctx, const Workload& work);
/// On a communicator of one rank.
Run through_sharded(shoal::Context& ctx, const Workload& work);
Run through_c(const Workload& work);
/// Empty for the dtypes that Fortran lacks.
Run through_fortran(const Workload& work);

/// A row-major workload's inputs as files in a directory.
class Files {
 public:
  Files(std::filesystem::path program, std::filesystem::path directory, const Workload& work);
  Files(const Files&) = delete;
  Files& operator=(const Files&) = delete;
  ~Files();

  // Each of these gives the seconds of the better of two runs.
  /// Copies the inputs, and writes as many zeros as the outputs are larger.
  [[nodiscard]] double move_bytes() const;
  [[nodiscard]] double run_command() const;
  [[nodiscard]] double run_job() const;

 private:
  [[nodiscard]] std::filesystem::path file(std::size_t operand) const;
  [[nodiscard]] double time(const std::string& command) const;

  std::filesystem::path program_;
  std::filesystem::path directory_;
  const Workload& work_;
};

}  // namespace survey
