#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace shoal::cli {

/// A set of whole numbers, held as the ranges [first, last) that make it up.
class Ranges {
 public:
  using Range = std::pair<std::int64_t, std::int64_t>;

  Ranges() = default;
  /// In any order. They may be empty, touch or overlap.
  explicit Ranges(std::vector<Range> ranges);

  /// Rising, with gaps between them.
  [[nodiscard]] const std::vector<Range>& list() const { return ranges_; }
  [[nodiscard]] std::int64_t count() const { return before_.back(); }

  /// The member that has `position` smaller ones.
  [[nodiscard]] std::int64_t operator[](std::int64_t position) const;
  /// The members at these positions.
  [[nodiscard]] std::vector<Range> at(Range positions) const;
  /// The numbers from 0 up to `end` that are not members.
  [[nodiscard]] Ranges complement(std::int64_t end) const;

 private:
  [[nodiscard]] std::size_t range_of(std::int64_t position) const;

  std::vector<Range> ranges_;
  /// The members before each range, and then all of them.
  std::vector<std::int64_t> before_{0};
};

}  // namespace shoal::cli
