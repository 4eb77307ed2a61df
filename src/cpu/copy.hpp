#pragma once

#include "shoal/context.hpp"
#include "shoal/view.hpp"
#include "src/nest.hpp"

namespace shoal::cpu {

/// The views are host memory, are not empty, have one shape and dtype, and do not overlap.
void copy(const Context& ctx, const ConstView& from, const View& to);

/// The same for elements of `size` bytes on the tracks of a Move.
void copy_nest(InstructionSet set, int threads, Index size, const Nest& axes, const void* from,
               void* to);

}  // namespace shoal::cpu
