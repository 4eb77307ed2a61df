#pragma once

// What the help says about an op's shapes.

#include <span>
#include <string>

#include "shoal/op.hpp"

namespace shoal::cli {

/// "a (..., n, n) and b (..., n, k)".
std::string shapes_of(const Op& op, std::span<const OperandSpec> operands);

/// Whole lines, which explain the letters that no input has, and the batch.
std::string notes_on_shapes(const Op& op);

}  // namespace shoal::cli
