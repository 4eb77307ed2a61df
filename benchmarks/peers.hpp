#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "benchmarks/contestant.hpp"
#include "benchmarks/library.hpp"

namespace race {

/// The libraries that shoal races against, each set to use one thread per call.
class Peers {
 public:
  /// Loads OpenBLAS and MKL from `prefix`/lib, if they are there. Only its build limits Eigen.
  explicit Peers(const std::filesystem::path& prefix, bool only_avx2 = false);

  /// A line for each, with its version and the kernels that it chose.
  [[nodiscard]] const std::vector<std::string>& descriptions() const { return descriptions_; }

  /// The same names in the same order, whatever the problem's size.
  template <class T>
  [[nodiscard]] Contestants<T> contestants(const Problem& problem) const;

 private:
  std::optional<Library> openblas_;
  std::optional<Library> mkl_;
  std::vector<std::string> descriptions_;
};

}  // namespace race
