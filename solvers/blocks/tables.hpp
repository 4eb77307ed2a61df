#pragma once

#include <algorithm>
#include <vector>

#include "shoal/blocks.hpp"
#include "src/scalar.hpp"

namespace shoal {

/// Blocks of one size that go through a kernel together, at [first, first + count) of the tables.
struct BlockGroup {
  Index n = 0;
  Index first = 0;
  Index count = 0;
  /// Whether they are neighbours, so that a kernel can take them where they are.
  bool is_run = false;

  /// Up to `most` of them, after the first `skipped`.
  [[nodiscard]] BlockGroup part(Index skipped, Index most) const {
    return {n, first + skipped, std::min(most, count - skipped), is_run};
  }
};

/// A multiple of this many small blocks fills the lanes of any instruction set and dtype.
inline constexpr Index kMostLanes = 16;

/// Above this size the CPU's products call BLAS, which may have threads of its own.
inline constexpr Index kLargestOwnBlock = 256;

struct BlockPlan::Tables {
  MatrixOrder order;
  /// Where each block starts in arrays of vectors and of matrices, and where those end.
  std::vector<Index> vector_offsets;
  std::vector<Index> matrix_offsets;
  std::vector<BlockGroup> groups;
  /// One of each kind that may need a different workspace. There are at most three for a size.
  std::vector<BlockGroup> distinct;
  /// Of the matrices in runs that are worth a call.
  Index elements_in_long_runs = 0;
  /// The blocks, group after group.
  std::vector<Index> blocks;
  /// On the plan's device, in the same order: offsets for operands of 0, 1 and 2 core axes, and
  /// some zeros for kernels that look ahead.
  Tensor offsets;

  [[nodiscard]] Index offset(int core_rank, Index block) const {
    if (core_rank == 0) return block;
    return core_rank == 1 ? vector_offsets[block] : matrix_offsets[block];
  }
};

}  // namespace shoal
