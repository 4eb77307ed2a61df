#include "shoal/distributed/distribution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <string_view>

#include "shoal/small_vector.hpp"
#include "src/fail.hpp"

namespace shoal {

Distribution Distribution::split(int axis, std::span<const std::int64_t> counts) {
  if (counts.empty()) fail("Distribution", "there must be a count for at least one rank");
  std::vector<std::int64_t> bounds{0};
  for (const std::int64_t count : counts) {
    std::int64_t end = 0;
    if (count < 0 || __builtin_add_overflow(bounds.back(), count, &end)) {
      fail("Distribution", "the count of rank {} is {}, which is {}", bounds.size() - 1, count,
           count < 0 ? "negative" : "too large");
    }
    bounds.push_back(end);
  }
  Distribution distribution;
  distribution.axis_ = axis;
  distribution.bounds_ = std::make_shared<const std::vector<std::int64_t>>(std::move(bounds));
  distribution.digest_ = std::hash<std::string_view>{}(
      {reinterpret_cast<const char*>(counts.data()), counts.size_bytes()});
  return distribution;
}

Distribution Distribution::balanced(int axis, std::int64_t extent, int ranks) {
  if (extent < 0 || ranks < 1) {
    fail("Distribution", "an extent of {} cannot be split over {} ranks", extent, ranks);
  }
  std::vector<std::int64_t> counts(static_cast<std::size_t>(ranks), extent / ranks);
  std::fill_n(counts.begin(), extent % ranks, extent / ranks + 1);
  return split(axis, counts);
}

Distribution Distribution::weighted(int axis, std::int64_t extent,
                                    std::span<const double> weights) {
  if (extent < 0) fail("Distribution", "an extent of {} cannot be split", extent);
  double largest = 0;
  for (std::size_t rank = 0; rank < weights.size(); ++rank) {
    if (!std::isfinite(weights[rank]) || weights[rank] < 0) {
      fail("Distribution", "the weight of rank {} is {}, but must be finite and not negative", rank,
           weights[rank]);
    }
    largest = std::max(largest, weights[rank]);
  }
  if (largest == 0) fail("Distribution", "at least one rank must have a positive weight");
  std::vector<long double> sums{0};
  for (const double weight : weights) sums.push_back(sums.back() + weight / largest);
  // Rounding the bounds, not the counts, makes them add up.
  const auto bound = [&](std::size_t rank) -> std::int64_t {
    return std::llround(sums[rank] / sums.back() * static_cast<long double>(extent));
  };
  std::vector<std::int64_t> counts(weights.size());
  for (std::size_t rank = 0; rank < counts.size(); ++rank) {
    counts[rank] = bound(rank + 1) - bound(rank);
  }
  return split(axis, counts);
}

Distribution Distribution::along(int axis) const {
  Distribution moved = *this;
  moved.axis_ = axis;
  return moved;
}

const std::vector<std::int64_t>& Distribution::bounds() const {
  if (is_replicated()) fail("Distribution", "a replicated tensor has no counts");
  return *bounds_;
}

bool operator==(const Distribution& a, const Distribution& b) {
  if (a.is_replicated() || b.is_replicated()) return a.bounds_ == b.bounds_;
  return a.axis_ == b.axis_ && (a.bounds_ == b.bounds_ || *a.bounds_ == *b.bounds_);
}

std::string to_string(const Distribution& distribution) {
  if (distribution.is_replicated()) return "replicated";
  constexpr int kListed = 8;
  SmallVector<std::int64_t, kListed> counts;
  for (int rank = 0; rank < std::min(distribution.ranks(), kListed); ++rank) {
    counts.push_back(distribution.count(rank));
  }
  return fmt::format("split along axis {} as {}{}", distribution.axis(), fmt::join(counts, ", "),
                     distribution.ranks() > kListed
                         ? fmt::format(", ... (digest {:x})", distribution.digest_)
                         : "");
}

}  // namespace shoal
