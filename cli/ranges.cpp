#include "cli/ranges.hpp"

#include <algorithm>

namespace shoal::cli {

Ranges::Ranges(std::vector<Range> ranges) {
  std::ranges::sort(ranges);
  for (const auto& [first, last] : ranges) {
    if (first >= last) continue;
    if (ranges_.empty() || first > ranges_.back().second) ranges_.emplace_back(first, last);
    ranges_.back().second = std::max(ranges_.back().second, last);
  }
  for (const auto& [first, last] : ranges_) before_.push_back(before_.back() + last - first);
}

std::size_t Ranges::range_of(std::int64_t position) const {
  return std::ranges::upper_bound(before_, position) - before_.begin() - 1;
}

std::int64_t Ranges::operator[](std::int64_t position) const {
  const std::size_t range = range_of(position);
  return ranges_[range].first + position - before_[range];
}

std::vector<Ranges::Range> Ranges::at(Range positions) const {
  std::vector<Range> members;
  for (auto [position, end] = positions; position < end;) {
    const std::int64_t length = std::min(end, before_[range_of(position) + 1]) - position;
    members.emplace_back((*this)[position], (*this)[position] + length);
    position += length;
  }
  return members;
}

Ranges Ranges::complement(std::int64_t end) const {
  std::vector<Range> gaps;
  gaps.reserve(ranges_.size() + 1);
  std::int64_t start = 0;
  for (const auto& [first, last] : ranges_) gaps.emplace_back(std::exchange(start, last), first);
  gaps.emplace_back(start, end);
  return Ranges(std::move(gaps));
}

}  // namespace shoal::cli
