#pragma once

// Finds the axes along which a whole job can be cut, so that each chunk goes through all the steps.

#include <string>
#include <vector>

#include "cli/chunks.hpp"
#include "cli/script/schedule.hpp"

namespace shoal::cli {

struct Pipeline {
  /// Its space has no axes if the job cannot be cut. Its operands are the buffers of a chunk.
  Workload workload;
  /// By value: its buffer's place among those. Values whose lives do not meet may share one.
  std::vector<std::size_t> buffers;
  /// Of the smallest chunk.
  double least_bytes = 0;
  /// Why the job is better held whole. Empty if it is not.
  std::string drawback;

  [[nodiscard]] bool exists() const { return workload.space.rank() > 0; }
  [[nodiscard]] const Operand& operand(std::size_t value) const {
    return workload.operands[buffers[value]];
  }
};

Pipeline plan_pipeline(const Schedule& schedule, int ranks);

}  // namespace shoal::cli
