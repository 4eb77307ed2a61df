#pragma once

// Judges a result by other means than those that computed it.

#include <optional>
#include <string>
#include <vector>

#include "shoal/op.hpp"

namespace shoal::cli {

/// LAPACK's bound on a scaled residual.
inline constexpr double kResidualLimit = 30;
/// A check takes at most so many further copies of each operand.
inline constexpr int kCheckCopies = 3;

/// A call and its results, all in host memory and in any strides.
struct Solution {
  const Op& op;
  /// Matrices that have failed by its status are passed over.
  Options options;
  std::vector<ConstView> inputs;
  std::vector<ConstView> outputs;
  /// What the first output held before, for an op that accumulates.
  std::optional<ConstView> old_values = std::nullopt;
};

/// The largest over the batch, by the op's Equation, or worst_difference() if it has none. A result
/// that should be finite and is not counts as infinity.
double worst_residual(const Solution& solution);

/// The largest difference from what the CPU's scalar kernels give on packed copies, in units of
/// eps sqrt(terms) times the sum of the terms' magnitudes. Integers must be equal.
double worst_difference(const Solution& solution);

/// A packed copy of a floating host array, with each value replaced by its magnitude.
Tensor magnitudes_of(Context& ctx, const ConstView& values);

std::string residual_line(double residual);

}  // namespace shoal::cli
