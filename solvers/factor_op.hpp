#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "shoal/op.hpp"

namespace shoal {

/// Describes an op that makes or uses a factorisation. `operands` are `inputs` inputs, and then
/// the outputs.
Op describe_factor_op(std::string_view name, std::string_view summary,
                      std::span<const OperandSpec> operands, std::size_t inputs,
                      std::span<const OptionSpec> options = {});

}  // namespace shoal
