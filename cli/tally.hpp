#pragma once

#include <algorithm>
#include <chrono>

#include "shoal/status.hpp"

namespace shoal::cli {

/// What came of some chunks.
struct Findings {
  Failures failures;
  double worst_residual = 0;

  void merge(const Findings& other) {
    failures.merge(other.failures);
    worst_residual = std::max(worst_residual, other.worst_residual);
  }
};

/// Where the time went, in seconds.
struct Times {
  double io = 0;
  /// Meeting the other ranks, which includes waiting for slower ones.
  double exchange = 0;
  /// On a GPU, queueing transfers and kernels and waiting for them.
  double compute = 0;
  double check = 0;

  void add(const Times& other, double weight) {
    io += weight * other.io;
    exchange += weight * other.exchange;
    compute += weight * other.compute;
    check += weight * other.check;
  }
};

struct Tally {
  Findings findings;
  Times times;
};

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  /// The seconds so far, after which it starts again.
  double lap() {
    const double so_far = seconds();
    *this = {};
    return so_far;
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace shoal::cli
