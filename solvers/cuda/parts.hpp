#pragma once

// What the host code of all solvers shares, as it takes a batch a bounded part at a time.

#include <algorithm>
#include <array>
#include <span>

#include "solvers/cuda/per_matrix.hpp"
#include "src/cuda/batch.hpp"
#include "src/fail.hpp"

namespace shoal::cuda {

/// cuBLAS's batched LU is meant for small matrices. Larger ones go to cuSOLVER one at a time.
inline constexpr int kMaxBatchedSize = 512;
inline constexpr Index kMaxFusedCount = Index{1} << 22;

inline void check_sizes(const Call& call, Index n, Index sides) {
  // The libraries index a matrix with an int.
  constexpr Index kMaxSize = 46340;
  constexpr Index kMaxSides = Index{1} << 30;
  if (n <= kMaxSize && sides <= kMaxSides) return;
  fail(
      call.op.name,
      "on a GPU, n is at most {} and there are at most {} right-hand sides, but they are {} and {}",
      kMaxSize, kMaxSides, n, sides);
}

/// How many slots of `bytes_each` the workspace has room for, from 1 to `wanted`.
inline int slots_within(std::size_t budget, std::size_t bytes_each, Index wanted) {
  return static_cast<int>(std::clamp<Index>(static_cast<Index>(budget / bytes_each), 1, wanted));
}

/// What cuSOLVER's own workspace, which is as large as a matrix, leaves for the slots.
inline std::size_t budget_left(const Arena& arena) {
  return kWorkspaceBudget - std::min(arena.used(), kWorkspaceBudget);
}

inline Report plan_report(const Batch& batch, Index part_size, Arena& arena) {
  return {batch.status(), arena.take<Flag>(part_size), arena.take<int>(1)};
}

/// Waits for the part that starts at `first`, and adds the failures among its flags.
inline void collect_failures(const Queue& queue, const Batch& batch, Index first,
                             const Report& report, Failures& failures) {
  int count = 0;
  queue.copy(&count, report.flag_count, sizeof(count));
  queue.wait();
  std::array<Flag, 2048> flags;
  for (int done = 0; done < count; done += static_cast<int>(flags.size())) {
    const auto some = std::span(flags).first(std::min<std::size_t>(flags.size(), count - done));
    queue.copy(some.data(), report.flags + done, some.size_bytes());
    queue.wait();
    for (const Flag& flag : some) {
      if (flag.value == Status::ok) continue;
      failures.add(
          {batch.row_major_index(first + flag.position), static_cast<Status::Code>(flag.value)});
    }
  }
}

/// Calls `launch(first, count, report)` for each part. Without a status array, it waits for each,
/// and returns the failures.
template <class Launch>
Failures in_parts(const Queue& queue, const Batch& batch, Index part_size, const Report& all,
                  const Launch& launch) {
  Failures failures;
  for (Index first = 0; first < batch.count(); first += part_size) {
    if (!all.has_status()) queue.zero(all.flag_count, sizeof(int));
    launch(first, static_cast<int>(std::min(part_size, batch.count() - first)),
           Report{all.status.from(first), all.flags, all.flag_count});
    if (!all.has_status()) collect_failures(queue, batch, first, all, failures);
  }
  return failures;
}

}  // namespace shoal::cuda
