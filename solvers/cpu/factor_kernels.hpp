#pragma once

// The CPU entry points of the ops that make a factorisation, and of those that use one.

#include "shoal/op.hpp"

namespace shoal::cpu {

Kernel factor_kernel();
Kernel substitution_kernel();

}  // namespace shoal::cpu
