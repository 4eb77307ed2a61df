#pragma once

#include <algorithm>

#include "shoal/op.hpp"

namespace shoal {

/// Whether an op works on matrices, and so on blocks of mixed sizes.
inline bool takes_blocks(const Op& op) {
  const auto is_matrix_operand = [](const OperandSpec& spec) { return spec.axes.size() <= 2; };
  return (op.reports_status || op.accumulates_with) &&
         std::ranges::all_of(op.inputs, is_matrix_operand);
}

}  // namespace shoal
