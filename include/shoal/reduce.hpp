#pragma once

// Reductions over any axes. NaN propagates, and no intermediate result overflows.

#include <cstdint>
#include <span>

#include "shoal/op.hpp"

namespace shoal {

struct ReduceOptions {
  /// Negative ones count from the end. None means all.
  Shape axes = {};
  /// Leaves each reduced axis in the result, with extent 1.
  bool keepdims = false;
};

/// Integers and bools are summed in int64, which wraps.
void sum(Context& ctx, const ConstView& x, const View& y, const ReduceOptions& options = {});
Tensor sum(Context& ctx, const ConstView& x, const ReduceOptions& options = {});

/// That of integers is float64, and that of no values is NaN.
void mean(Context& ctx, const ConstView& x, const View& y, const ReduceOptions& options = {});
Tensor mean(Context& ctx, const ConstView& x, const ReduceOptions& options = {});

/// For real dtypes. An empty reduced axis is refused.
void min(Context& ctx, const ConstView& x, const View& y, const ReduceOptions& options = {});
Tensor min(Context& ctx, const ConstView& x, const ReduceOptions& options = {});
void max(Context& ctx, const ConstView& x, const View& y, const ReduceOptions& options = {});
Tensor max(Context& ctx, const ConstView& x, const ReduceOptions& options = {});

/// The root of the sum of squared magnitudes, for floating dtypes. The result is real.
void norm(Context& ctx, const ConstView& x, const View& y, const ReduceOptions& options = {});
Tensor norm(Context& ctx, const ConstView& x, const ReduceOptions& options = {});

const Op& sum_op();
const Op& mean_op();
const Op& min_op();
const Op& max_op();
const Op& norm_op();
Options to_options(const ReduceOptions& options);

}  // namespace shoal
