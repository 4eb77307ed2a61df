#pragma once

#include "shoal/context.hpp"
#include "shoal/view.hpp"

namespace shoal::cpu {

/// Backend::copy for host memory.
void copy(const Context& ctx, const ConstView& from, const View& to);

}  // namespace shoal::cpu
