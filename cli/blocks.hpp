#pragma once

#include <cstdint>
#include <utility>

#include "cli/stream.hpp"

namespace shoal::cli {

/// Runs an op with --sizes. Also returns the number of blocks. Collective.
std::pair<Outcome, std::int64_t> stream_blocks(Job& job, const RunOp& command);

}  // namespace shoal::cli
