#pragma once

// The two ways to carry out a job.

#include <vector>

#include "cli/script/pipeline.hpp"
#include "cli/stream.hpp"

namespace shoal::cli {

struct PlannedJob {
  Script script;
  Schedule schedule;
  Pipeline pipeline;
  /// All but its passes.
  Work work;
  /// Whether --resume has found a record, which only a run in chunks leaves.
  bool resumes_chunks = false;

  /// Checks the bounds of a box of a value, and writes it to its files. `host` is packed in the
  /// value's order, and `narrowed` is scratch. Any thread may call this.
  void deliver(const Value& value, const Box& box, const ConstView& host, const OutputFiles& files,
               std::vector<std::byte>& narrowed) const;
};

struct JobOutcome {
  Outcome whole;
  /// By action: those of all ranks, in this run.
  std::vector<Failures> failures;
};

/// Takes each chunk of the pipeline through all the steps. Collective.
JobOutcome run_streamed(const Job& job, const Streaming& options, const PlannedJob& planned);

/// Takes one step at a time, on sharded values. Collective.
JobOutcome run_held(Job& job, const Streaming& options, const PlannedJob& planned);

}  // namespace shoal::cli
