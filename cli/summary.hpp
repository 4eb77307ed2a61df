#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cli/commands.hpp"
#include "cli/stream.hpp"

namespace shoal::cli {

/// What a run worked on.
struct Subject {
  std::string_view command;
  /// "matrices", "elements", or a job's "steps", which name their own failures.
  std::string_view unit;
  std::int64_t count = 0;
  bool is_checked = false;
  /// Follows the list of failed matrices.
  std::string advice = {};
};

/// Prints the closing summary, and what went wrong, if anything. Collective.
Exit conclude(const Job& job, const Streaming& options, const Subject& subject,
              const Outcome& outcome);

}  // namespace shoal::cli
