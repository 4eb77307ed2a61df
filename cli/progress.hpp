#pragma once

#include <string>

#include "cli/tally.hpp"

namespace shoal::cli {

/// Shows on standard error how far a run has come: as a bar on a terminal, and otherwise as lines
/// that grow rarer, from every 5 seconds to every 5 minutes.
class Progress {
 public:
  /// `start` is the fraction that earlier runs did.
  Progress(std::string label, double start);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  /// Wipes the bar, so that what is printed next starts on a clean line.
  ~Progress();

  void show(double fraction);

 private:
  std::string label_;
  double start_;
  Stopwatch clock_;
  /// Of the terminal, or 0 for a log.
  int columns_;
  bool has_bar_ = false;
  double next_line_ = 0;
};

}  // namespace shoal::cli
