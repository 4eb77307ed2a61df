#pragma once

// What nvcc gives a kernel, for the host compiler. The build puts it before each .cu file.

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>

// NOLINTBEGIN(readability-identifier-naming)

#undef __shared__
#define __shared__ thread_local  // A block's fibers share one thread.
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __grid_constant__
#define __grid_constant__
#define cudaLaunchKernelEx ::shoal::simulated::launch
#define cudaFuncSetAttribute(kernel, attribute, bytes) \
  ::shoal::simulated::allow_shared_memory(reinterpret_cast<const void*>(+(kernel)), bytes)
#define _CUDA_PIPELINE_PRIMITIVES_H_

extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;

namespace shoal::simulated {

cudaError_t allow_shared_memory(const void* kernel, int bytes);
cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, int most_threads,
                   std::function<void()> thread);

template <class Body>
cudaError_t launch(const cudaLaunchConfig_t* config, void (*kernel)(Body), const Body& body) {
  static_assert(sizeof(Body) <= 4096, "a kernel's arguments are limited to 4 KiB");
  return launch(*config, reinterpret_cast<const void*>(kernel), Body::kThreads, [body] { body(); });
}

/// Waits for the warp, and returns the word that lane `source` brought.
std::uint64_t shuffle_word(unsigned mask, std::uint64_t word, unsigned source);

template <class T>
[[gnu::always_inline]] inline T shuffle(unsigned mask, T value, unsigned source) {
  static_assert(std::is_arithmetic_v<T>);
  std::uint64_t word = 0;
  std::memcpy(&word, &value, sizeof(T));
  word = shuffle_word(mask, word, source);
  std::memcpy(&value, &word, sizeof(T));
  return value;
}

}  // namespace shoal::simulated

void __syncthreads();
void __syncwarp(unsigned mask = 0xffffffff);
int __syncthreads_or(int condition);
unsigned __ballot_sync(unsigned mask, int condition);

inline int __any_sync(unsigned mask, int condition) {
  return __ballot_sync(mask, condition) != 0 ? 1 : 0;
}

template <class T>
[[gnu::always_inline]] inline T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  return shoal::simulated::shuffle(mask, value,
                                   threadIdx.x % 32 / width * width + (source & (width - 1)));
}

template <class T>
[[gnu::always_inline]] inline T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return shoal::simulated::shuffle(mask, value, threadIdx.x % 32 ^ distance);
}

/// The copies happen when their thread waits for them.
void __pipeline_memcpy_async(void* to, const void* from, std::size_t bytes);
void __pipeline_commit();
void __pipeline_wait_prior(std::size_t pending);

template <class T>
T atomicAdd(T* total, T value) {
  const T old = *total;
  *total += value;
  return old;
}

// NOLINTEND(readability-identifier-naming)
