#include "cli/block_sizes.hpp"

#include <algorithm>

#include "distributed/block_work.hpp"
#include "src/fail.hpp"

namespace shoal::cli {
namespace {

constexpr double kWorkPerUnit = 8192;
/// For its place in a plan, however small it is.
constexpr double kWorkPerBlock = 256;
constexpr Index kSizesPerRead = 2048;
constexpr Index kMostMarks = 16384;

/// A product or a solve with factors uses each element once.
bool is_cubic(const Op& op) {
  const bool takes_vector = op.inputs.back().axes.size() == 1;
  const bool substitutes = op.name.starts_with("lu_solve") || op.name.starts_with("cholesky_solve");
  return !takes_vector || !(op.accumulates_with || substitutes);
}

}  // namespace

template <class Visit>
void BlockSizes::scan(Index first, const Visit& visit) const {
  std::vector<Index> sizes;
  std::vector<std::byte> unconverted;
  for (const Index count = reader_.header().shape[0]; first < count; first += kSizesPerRead) {
    const Shape extent{std::min(kSizesPerRead, count - first)};
    sizes.resize(extent[0]);
    reader_.read({{first}, extent}, view(sizes.data(), extent), unconverted);
    if (!std::ranges::all_of(sizes, visit)) return;
  }
}

BlockSizes::BlockSizes(const Op& op, const std::string& path)
    : reader_(path), is_cubic_(is_cubic(op)) {
  const npy::Header& header = reader_.header();
  if (header.type.is_floating() || header.type.kind == npy::Kind::boolean ||
      header.shape.rank() != 1) {
    fail(op.name, "{} is {} of shape {}, but --sizes needs integers along one axis", path,
         to_string(header.type), to_string(header.shape));
  }
  const Index spacing = std::max(kSizesPerRead, ceil_div(header.shape[0], kMostMarks));
  Index next_mark = 0;
  scan(0, [&](Index n) {
    // Their work then stays far from overflow too.
    constexpr Index kLargest = Index{1} << 22;
    constexpr Index kMostElements = Index{1} << 48;
    const auto [block, vector, matrix] = end_.counts;
    if (n < 0 || n > kLargest || matrix > kMostElements) {
      fail(op.name, "block {} has size {} in {}, which {}", block, n, path,
           n < 0 ? "is negative" : "makes too many elements");
    }
    if (block == next_mark) {
      marks_.push_back(end_);
      next_mark += spacing;
    }
    largest_ = std::max(largest_, n);
    advance(end_, n);
    return true;
  });
}

void BlockSizes::advance(Mark& mark, Index n) const {
  mark.counts = {mark.counts[0] + 1, mark.counts[1] + n, mark.counts[2] + n * n};
  mark.work +=
      kWorkPerBlock + (is_cubic_ ? block_work(n) : kWorkPerElement * static_cast<double>(n * n));
}

Index BlockSizes::units() const { return static_cast<Index>(end_.work / kWorkPerUnit) + 1; }

BlockCounts BlockSizes::capacity(Index units) const {
  // All blocks but the last have their work within the units. A vector's share of it peaks at n
  // = 4.
  constexpr std::array kLeastWork{kWorkPerBlock, kWorkPerBlock / 4 + kWorkPerElement * 4,
                                  kWorkPerElement};
  BlockCounts most{1, largest_, largest_ * largest_};
  for (std::size_t rank = 0; rank < most.size(); ++rank) {
    const auto per_unit = static_cast<Index>(kWorkPerUnit / kLeastWork[rank]);
    most[rank] = std::min(most[rank] + std::min(units, totals()[rank]) * per_unit, totals()[rank]);
  }
  return most;
}

void BlockSizes::read(Index first_unit, Index units, BlockRange& range) const {
  const double begin = static_cast<double>(first_unit) * kWorkPerUnit;
  const double end = static_cast<double>(first_unit + units) * kWorkPerUnit;
  Mark mark = *std::prev(std::ranges::upper_bound(marks_, begin, {}, &Mark::work));
  range.sizes.clear();
  range.first = mark.counts;
  bool is_as_before = true;
  scan(mark.counts[0], [&](Index n) {
    is_as_before = n >= 0 && n <= largest_;
    if (mark.work >= end || !is_as_before) return false;
    if (mark.work >= begin) range.sizes.push_back(n);
    advance(mark, n);
    if (range.sizes.empty()) range.first = mark.counts;
    return true;
  });
  for (std::size_t rank = 0; rank < range.counts.size(); ++rank) {
    range.counts[rank] = mark.counts[rank] - range.first[rank];
    is_as_before &= mark.counts[rank] <= totals()[rank];
  }
  if (!is_as_before) fail("npy", "{} was changed while it was being read", reader_.name());
}

}  // namespace shoal::cli
