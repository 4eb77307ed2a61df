#pragma once

// What the host code of all solvers shares, as it takes a batch a bounded part at a time.

#include <algorithm>
#include <array>
#include <span>

#include "solvers/cuda/systems.hpp"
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

/// Waits for the part that starts at `first`, and adds the failures among its flags.
inline void collect_failures(const Queue& queue, const Batch& batch, Index first, const Flag* all,
                             const int* flag_count, Failures& failures) {
  int count = 0;
  queue.copy(&count, flag_count, sizeof(count));
  queue.wait();
  std::array<Flag, 2048> flags;
  for (int done = 0; done < count; done += static_cast<int>(flags.size())) {
    const auto some = std::span(flags).first(std::min<std::size_t>(flags.size(), count - done));
    queue.copy(some.data(), all + done, some.size_bytes());
    queue.wait();
    for (const Flag& flag : some) {
      if (flag.value == Status::ok) continue;
      failures.add(
          {batch.row_major_index(first + flag.position), static_cast<Status::Code>(flag.value)});
    }
  }
}

}  // namespace shoal::cuda
