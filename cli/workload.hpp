#pragma once

#include "cli/problem.hpp"

namespace shoal::cli {

/// Sets the problem's workload, numbering and has_work, from the axes along which its op splits.
void lay_out_work(const RunOp& command, Problem& problem);

}  // namespace shoal::cli
