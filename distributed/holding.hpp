#pragma once

#include <cstdint>
#include <optional>

#include "shoal/distributed/distribution.hpp"
#include "src/tiling.hpp"

namespace shoal {

/// Which box of a tensor each rank has, at one end of a transfer.
class Holding {
 public:
  Holding(Distribution distribution) : distribution_(std::move(distribution)) {}

  /// All of it on one rank.
  static Holding only_on(int root);

  /// Positions [first, first + count) of each rank's range, as far as the range goes.
  static Holding chunk_of(Distribution split, std::int64_t first, std::int64_t count);

  [[nodiscard]] std::optional<int> root() const { return root_; }
  [[nodiscard]] bool is_everywhere() const { return distribution_.is_replicated() && !root_; }
  [[nodiscard]] const Distribution& distribution() const { return distribution_; }

  /// None for a rank that is not the root.
  [[nodiscard]] std::optional<Box> box(const Shape& shape, int rank) const;

 private:
  Distribution distribution_;
  std::optional<int> root_;
  std::int64_t first_ = 0;
  std::int64_t count_ = INT64_MAX;
};

/// The part of a tensor that `rank` holds.
Box part_of(const Shape& shape, const Distribution& distribution, int rank);

/// The elements that are in both, unless there are none.
std::optional<Box> common_part(const std::optional<Box>& a, const std::optional<Box>& b);

/// The number of elements, over all ranks, that a change of distribution brings from another rank.
/// It is a double because it counts every copy of a replicated tensor.
double elements_moved(const Shape& shape, const Distribution& from, const Distribution& to,
                      int ranks);

}  // namespace shoal
