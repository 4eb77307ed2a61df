#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace shoal {

/// Which rank holds which part of a tensor: all of it on each, or one range of one axis on each,
/// in the order of the ranks.
class Distribution {
 public:
  static Distribution replicated() { return {}; }
  /// Rank r holds counts[r] positions of `axis`. Counts may be zero.
  static Distribution split(int axis, std::span<const std::int64_t> counts);
  /// The same with counts that differ by at most one, the larger first.
  static Distribution balanced(int axis, std::int64_t extent, int ranks);
  /// The same with counts in proportion to `weights`, each within one of its exact share. Weights
  /// are finite, none is negative, and one at least is positive.
  static Distribution weighted(int axis, std::int64_t extent, std::span<const double> weights);

  [[nodiscard]] bool is_replicated() const { return bounds_ == nullptr; }

  // The rest is for split distributions.
  [[nodiscard]] int axis() const { return axis_; }
  [[nodiscard]] int ranks() const { return static_cast<int>(bounds().size()) - 1; }
  [[nodiscard]] std::int64_t extent() const { return bounds().back(); }
  /// `rank` holds [first(rank), last(rank)).
  [[nodiscard]] std::int64_t first(int rank) const { return bounds().at(rank); }
  [[nodiscard]] std::int64_t last(int rank) const { return first(rank + 1); }
  [[nodiscard]] std::int64_t count(int rank) const { return last(rank) - first(rank); }
  /// The same counts along another axis.
  [[nodiscard]] Distribution along(int axis) const;

  /// Equal for equal distributions, on all ranks of a job.
  [[nodiscard]] std::size_t digest() const {
    return is_replicated() ? 0 : digest_ + static_cast<std::size_t>(axis_);
  }

  friend bool operator==(const Distribution& a, const Distribution& b);

  /// "replicated" or "split along axis 0 as 4, 0, 3". Past 8 ranks, a digest stands for the rest.
  friend std::string to_string(const Distribution& distribution);

 private:
  Distribution() = default;
  [[nodiscard]] const std::vector<std::int64_t>& bounds() const;

  int axis_ = 0;
  std::shared_ptr<const std::vector<std::int64_t>> bounds_;
  std::size_t digest_ = 0;
};

std::string to_string(const Distribution& distribution);

}  // namespace shoal
