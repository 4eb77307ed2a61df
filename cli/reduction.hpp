#pragma once

// A reduction whose reduced axes are too long for one chunk. A first pass writes each piece's
// partial result to a scratch file, and a second combines them in a fixed order.

#include "cli/problem.hpp"
#include "cli/stream.hpp"

namespace shoal::cli {

/// Whether the problem's chunks cut a reduced axis.
bool is_reduced_in_pieces(const Problem& problem);

/// Adds the scratch file and the two passes. `rank` holds this rank's device and threads.
void add_reduction(const RunOp& command, const Problem& problem, const ContextOptions& rank,
                   Work& work);

}  // namespace shoal::cli
