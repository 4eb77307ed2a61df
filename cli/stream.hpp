#pragma once

// Takes work from files to files on all ranks: deals out its blocks, shows progress, records what
// is finished, and stops or resumes.

#include <functional>
#include <string>
#include <vector>

#include "cli/job.hpp"
#include "cli/lanes.hpp"
#include "cli/output_files.hpp"
#include "cli/record.hpp"
#include "cli/request.hpp"

namespace shoal::cli {

struct Pass {
  Workload workload;
  /// This rank's device and threads.
  ContextOptions context;
  /// Collective. Called when the files exist and earlier passes are complete.
  std::function<MakeSlot(const OutputFiles&)> prepare;
};

struct Work {
  std::string name;
  Terms terms;
  std::vector<std::string> inputs;
  std::vector<OutputSpec> outputs;
  /// None if there is nothing to compute. The first is the bulk of the work, and the only one whose
  /// progress is recorded.
  std::vector<Pass> passes;
  /// Throws if the inputs are no longer as `terms` describes them.
  std::function<void()> check_inputs = [] {};
};

struct Outcome {
  /// False if the run stopped on request, and the outputs are still unfinished.
  bool is_complete = true;
  /// Fractions of the work: done by earlier runs, and done by now.
  double resumed_at = 0;
  double reached = 1;
  /// Those of earlier runs too.
  Findings findings;
  /// Means over the ranks and their lanes.
  Times times;
  double seconds = 0;
};

/// Collective.
Outcome stream(const Job& job, const Streaming& options, const Work& work);

}  // namespace shoal::cli
