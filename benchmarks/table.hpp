#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "benchmarks/contestant.hpp"

namespace race {

enum class Outcome : std::uint8_t {
  /// It does not apply to this size.
  absent,
  wrong,
  /// Too far behind on a part of the batch to be run on all of it.
  eliminated,
  finished,
};

struct Result {
  std::string name = {};
  Kind kind = Kind::ordinary;
  Outcome outcome = Outcome::finished;
  /// Per matrix, in the best repetition.
  double nanoseconds = std::numeric_limits<double>::infinity();
};

struct Row {
  int n = 0;
  Result shoal = {.name = "shoal"};
  Result copy = {.name = "copy"};
  std::vector<Result> peers = {};

  /// Of those that finished, and are of `kind` or else of any that counts. Null if there is none.
  [[nodiscard]] const Result* best_peer(std::optional<Kind> kind = std::nullopt) const;
};

/// Prints Markdown, a row at a time.
class Table {
 public:
  explicit Table(const std::string& title);
  void add(const Row& row);
  /// The minimum and the geometric mean of the ratios.
  void print_summary() const;

 private:
  std::vector<Row> rows_;
};

}  // namespace race
