#pragma once

// A kernel is a struct of arguments with `static constexpr int kThreads`, the most threads in a
// block, and `__device__ void operator()() const`.

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>

#include "src/cuda/runtime.hpp"
#include "src/scalar.hpp"

namespace shoal::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kWholeWarp = 0xffffffff;

// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): it has no initialiser
extern __shared__ double2 dynamic_shared_memory[];

/// The bytes that the launch asked for, aligned to 16.
template <class T>
__device__ T* shared_memory() {
  return reinterpret_cast<T*>(dynamic_shared_memory);
}

/// This thread's number in the grid, and the number of threads there.
__device__ inline Index grid_thread() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline Index grid_threads() { return Index{gridDim.x} * blockDim.x; }

struct Grid {
  /// From 1 to 2^31 - 1.
  Index blocks = 1;
  std::size_t shared_bytes = 0;
  /// The kernel's kThreads, unless given.
  int threads = 0;
};

/// For a kernel that loops over `blocks` pieces of work: at most enough blocks to fill the GPU a
/// few times.
inline Index looping_blocks(const Queue& queue, Index blocks) {
  return std::min<Index>(blocks, Index{64} * queue.multiprocessors);
}

// Asking for one resident block lets the compiler use registers rather than spill them.
template <class Body>
__global__ void __launch_bounds__(Body::kThreads, 1) run_kernel(const __grid_constant__ Body body) {
  body();
}

template <class Body>
void launch(const Queue& queue, const Grid& grid, const Body& body) {
  constexpr std::size_t kSharedWithoutAsking = 47 << 10;
  const DeviceScope scope(queue.device);
  if (grid.shared_bytes > kSharedWithoutAsking) {
    // Always the most, so that contexts on other threads cannot lower it under this launch.
    check(cudaFuncSetAttribute(run_kernel<Body>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(queue.shared_bytes)),
          "reserve shared memory");
  }
  cudaLaunchConfig_t config = {};
  config.gridDim = static_cast<unsigned>(grid.blocks);
  config.blockDim = static_cast<unsigned>(grid.threads > 0 ? grid.threads : Body::kThreads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = queue.stream;
  check(cudaLaunchKernelEx(&config, run_kernel<Body>, body), "launch a kernel");
}

}  // namespace shoal::cuda
