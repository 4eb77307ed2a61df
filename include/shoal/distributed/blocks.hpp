#pragma once

// Blocks of mixed sizes (<shoal/blocks.hpp>) over the ranks. Each rank holds whole blocks, and has
// a plan of its own for them. No data moves.

#include <cstdint>
#include <span>

#include "shoal/blocks.hpp"
#include "shoal/distributed/sharded.hpp"

namespace shoal {

/// Consecutive blocks for each rank, and the same cuts in arrays of vectors and of matrices.
struct BlockShares {
  Distribution blocks;
  Distribution vectors;
  Distribution matrices;
};

/// Gives each rank an equal share of the work of factoring or inverting, to within one block.
BlockShares share_blocks(std::span<const std::int64_t> sizes, int ranks);

/// Operands are split, and each rank's parts suit its plan, as does its `options.status`. Without
/// that, a failed block throws NumericalError on all ranks, with indices among all blocks.
void apply(const BlockPlan& plan, const Op& op, std::span<const Sharded> inputs,
           std::span<const Sharded> outputs, const Options& options);

void inverse(const BlockPlan& plan, const Sharded& a, const Sharded& x,
             const InverseOptions& options = {});
void solve_vector(const BlockPlan& plan, const Sharded& a, const Sharded& b, const Sharded& x,
                  const SolveOptions& options = {});
void matvec(const BlockPlan& plan, const Sharded& a, const Sharded& x, const Sharded& y,
            const MatvecOptions& options = {});

}  // namespace shoal
