#pragma once

#include <cstdint>

#include "shoal/context.hpp"
#include "shoal/view.hpp"

namespace shoal {

/// A matrix depends only on the seed, its shape, its dtype and its index in the batch, so ranks can
/// each fill their part of one batch. The views are host memory, with any strides.
struct RandomOptions {
  std::uint64_t seed = 0;
  /// The index of the first matrix of this view. The others follow in row-major order.
  std::int64_t first_index = 0;
};

/// Fills (..., m, n) with values uniform in [-1, 1), in both parts of a complex value.
void random_uniform(Context& ctx, const View& matrices, const RandomOptions& options = {});

/// Fills (..., n, n) with dense matrices whose singular values fall geometrically from 1 to
/// 1 / condition.
void random_invertible(Context& ctx, const View& matrices, double condition,
                       const RandomOptions& options = {});

}  // namespace shoal
