#pragma once

// Loops over many accumulators side by side, called lanes.

#include <cstddef>

#include "shoal/context.hpp"
#include "src/reduction/job.hpp"

namespace shoal::cpu {

/// The states of lanes lie part by part, with the parts kPitch elements apart.
struct ReduceLoops {
  static constexpr Index kMaxLanes = 1024;
  /// Not a power of two, which would put a lane's parts in one cache set.
  static constexpr Index kPitch = kMaxLanes + 24;
  static constexpr std::size_t kStateBytes = 4 * kPitch * sizeof(double);

  Index input_size;
  Index part_size;
  Index result_size;
  int parts;
  Index shortest_run;
  void (*reset)(void* states, Index lanes);
  /// Adds one value from each row to each lane. Rows are `stride` elements apart.
  void (*add_rows)(void* states, Index lanes, const void* values, Index rows, Index stride);
  /// Adds a contiguous run of `length` >= shortest_run values to each lane. Runs are `stride`
  /// apart.
  void (*add_runs)(void* states, Index lanes, const void* values, Index length, Index stride);
  /// reset() and add_rows() in one, for at least shortest_run lanes and few rows. What is `ahead`
  /// bytes after each value is prefetched.
  void (*start_rows)(void* states, Index lanes, const void* values, Index rows, Index stride,
                     Index ahead);
  void (*merge)(void* states, const void* others, Index lanes);
  void (*finish)(const void* states, void* results, Index lanes, double divisor);
};

ReduceLoops loops_for(InstructionSet set, const ReductionJob& job);

}  // namespace shoal::cpu
