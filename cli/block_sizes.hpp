#pragma once

// The file of --sizes, cut into units of equal work. They depend on nothing else, so any ranks can
// share them out or resume them. The file is never held whole.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "shoal/op.hpp"
#include "src/npy/array_file.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {

/// Numbers of elements, in arrays whose blocks have 0, 1 and 2 axes.
using BlockCounts = std::array<Index, 3>;

/// Consecutive blocks.
struct BlockRange {
  BlockCounts first = {};
  BlockCounts counts = {};
  std::vector<Index> sizes;
};

class BlockSizes {
 public:
  /// Reads the file through, and checks it.
  BlockSizes(const Op& op, const std::string& path);

  [[nodiscard]] const npy::Reader& reader() const { return reader_; }
  [[nodiscard]] const BlockCounts& totals() const { return end_.counts; }
  [[nodiscard]] Index largest() const { return largest_; }
  [[nodiscard]] Index units() const;

  /// The most that so many consecutive units can hold.
  [[nodiscard]] BlockCounts capacity(Index units) const;

  /// The blocks that start in these units, of which there may be none. Any thread may call this.
  void read(Index first_unit, Index units, BlockRange& range) const;

 private:
  /// What comes before a block.
  struct Mark {
    BlockCounts counts = {};
    double work = 0;
  };

  void advance(Mark& mark, Index n) const;
  /// Calls visit(n) for each block from `first` on, until it returns false.
  template <class Visit>
  void scan(Index first, const Visit& visit) const;

  npy::Reader reader_;
  /// Whether the op's arithmetic grows faster than its operands.
  bool is_cubic_;
  Index largest_ = 0;
  /// Places from which to scan for a unit.
  std::vector<Mark> marks_;
  Mark end_;
};

}  // namespace shoal::cli
