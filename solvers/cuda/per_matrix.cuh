#pragma once

// Kernels that give each tiny matrix a thread (Solo), and each other a block (Block).

#include <algorithm>
#include <type_traits>

#include "shoal/status.hpp"
#include "solvers/cuda/per_matrix.hpp"
#include "src/cuda/team.cuh"

namespace shoal::cuda {

template <class Team>
inline constexpr bool kIsSolo = std::is_same_v<Team, Solo>;

template <class Team>
inline constexpr int kMostThreads = kIsSolo<Team> ? kSoloThreads : 256;

template <class Team>
__device__ int team_number() {
  return static_cast<int>(kIsSolo<Team> ? grid_thread() : blockIdx.x);
}

/// A block's threads, in whole warps.
inline int block_threads(Index wanted) {
  return static_cast<int>(
      std::clamp<Index>(round_up(wanted, kWarpSize), kWarpSize, kMostThreads<Block>));
}

/// Those for a system whose entries are shared out.
inline int block_threads(int n, int sides) {
  constexpr int kEntriesPerThread = 8;
  return block_threads(Index{n} * (n + Index{sides}) / kEntriesPerThread);
}

/// Launches Kernel<T, Team> with a team for each of `grid.blocks` matrices.
template <template <class, class> class Kernel, class T, class... Arguments>
void launch_teams(const Queue& queue, bool solo, const Grid& grid, const Arguments&... arguments) {
  if (solo) {
    launch(queue, {ceil_div<Index>(grid.blocks, kSoloThreads), grid.shared_bytes},
           Kernel<T, Solo>{arguments...});
  } else {
    launch(queue, grid, Kernel<T, Block>{arguments...});
  }
}

/// One member of a team calls these.
__device__ inline void add_flag(const Report& report, Flag flag) {
  report.flags[atomicAdd(report.flag_count, 1)] = flag;
}

__device__ inline void report_status(const Report& report, int position, int status) {
  if (report.has_status()) {
    *report.status[position].data = status;
  } else if (status != Status::ok) {
    add_flag(report, {position, status});
  }
}

}  // namespace shoal::cuda
