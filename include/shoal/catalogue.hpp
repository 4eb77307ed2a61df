#pragma once

#include <span>
#include <string_view>

#include "shoal/op.hpp"

namespace shoal {

/// Every op, with the matrix ops first.
std::span<const Op* const> catalogue();

/// Throws, listing the names, if there is no such op. Run the result with apply().
const Op& find_op(std::string_view name);

}  // namespace shoal
