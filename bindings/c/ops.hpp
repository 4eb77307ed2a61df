#pragma once

// The arguments of a call by name, checked against the op's description.

#include "shoal/op.hpp"
#include "shoal/shoal.h"

namespace shoal::c {

const Op& op_named(const char* name);

/// Checks the numbers of operands, and that their lists are there.
void check_counts(const Op& op, bool has_inputs, int input_count, bool has_outputs,
                  int output_count);

/// As in the typed C++ calls, the first output, if there is one, gives the default of out_dtype.
Options options_of(const Context& ctx, const Op& op, const DLTensor* output, const DLTensor* status,
                   const shoal_option* given);

}  // namespace shoal::c
