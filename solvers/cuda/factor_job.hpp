#pragma once

// What the host code of LU, Cholesky and the ops built on them hands to their kernel. T is an
// OnDevice type.

#include "solvers/cuda/per_matrix.hpp"
#include "solvers/recipe.hpp"

namespace shoal::cuda {

enum class Steps : std::uint8_t { all, before_library, after_library };

/// One launch's part of a batch.
template <class T>
struct FactorJob {
  Recipe recipe;
  FactorOperands<T, Matrices> operands;
  Report report;
  int count = 0;
  /// One for each matrix.
  Slots slots = {};
  /// The libraries reach the slots through `factors`, `sides`, `pivots` and `info`.
  VendorArrays<T> arrays = {};

  [[nodiscard]] constexpr int size() const { return static_cast<int>(operands.a.core.rows); }
  [[nodiscard]] constexpr int sides() const { return static_cast<int>(operands.b.core.cols); }

  /// A tiny problem gets one thread, and any other a block.
  [[nodiscard]] constexpr bool is_tiny() const { return size() <= 8 && sides() <= 8; }
  [[nodiscard]] constexpr std::size_t bytes_per_block() const {
    return slots.bytes_each * (is_tiny() ? kSoloThreads : 1);
  }

  void run(const Queue& queue, Steps steps) const;
};

}  // namespace shoal::cuda
