#pragma once

#include <span>

#include "shoal/op.hpp"

namespace shoal::cli {

/// LAPACK's bound on a scaled residual.
inline constexpr double kResidualLimit = 30;

/// The largest |L R - T| / (n |L| |R| eps) over a batch, in the 1-norm, where L R = T is the
/// equation that the op's result satisfies. It uses plain loops and none of shoal's kernels.
/// Operands are packed row-major with one batch axis, and the op had default options. NaN counts
/// as infinity.
double worst_residual(const Op& op, std::span<const ConstView> inputs, const ConstView& result);

}  // namespace shoal::cli
