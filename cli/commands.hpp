#pragma once

// The commands. All ranks run them, and return the same status or throw the same error.

#include <cstdint>

#include "cli/job.hpp"
#include "cli/request.hpp"

namespace shoal::cli {

enum class Exit : std::uint8_t {
  done = 0,
  matrices_failed = 1,
  bad_input = 2,
  machine_failed = 3,
  /// EX_TEMPFAIL of sysexits.h: the same command with --resume carries on.
  stopped = 75,
};

Exit run(Job& job, const RunOp& command);
Exit run(Job& job, const RunScript& command);
Exit run(Job& job, const Generate& command);
Exit run(Job& job, const WriteRule& command);
Exit run(Job& job, const Bench& command);
Exit run(Job& job, const Selftest& command);
Exit run(Job& job, const Info& command);

}  // namespace shoal::cli
