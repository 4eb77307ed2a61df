#pragma once

// A simulated GPU, for tests on machines that have none. It is as strict as the vendors' manuals
// allow: device memory cannot be touched from the host, and queued work is put off until something
// waits for it. It says nothing about speed.
//
// SHOAL_SIMULATED_GPUS sets the number of GPUs, which is otherwise 8.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>

namespace shoal::simulated {

/// Ends the process, and prints the rule.
[[noreturn]] void break_rule(const char* rule);

inline void require(bool holds, const char* rule) {
  if (!holds) break_rule(rule);
}

/// Whether the whole range lies in one allocation on a GPU.
bool is_device_memory(const void* data, std::size_t bytes = 1);

/// Queues work on a stream of the current GPU. It may touch device memory.
void enqueue(cudaStream_t stream, std::function<void()> work);

/// The same for work that is tried again until it returns true.
void enqueue_until(cudaStream_t stream, std::function<bool()> attempt);

/// Guards all of the simulator's state.
std::unique_lock<std::recursive_mutex> lock();

/// Counts as a use of that GPU, as nearly every call of the real runtime starts the current one.
int current_device();
std::int64_t uses_of_first_gpu();
/// References to primary contexts that were taken through the driver and not given back.
int retained_contexts();

/// Lets the host touch device memory while it exists.
struct DeviceAccess {
  DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();
};

inline constexpr std::size_t kDeviceMemory = std::size_t{80} << 30;
inline constexpr int kSharedMemory = 163 << 10;  // As on sm_80, which has less than sm_90.

}  // namespace shoal::simulated
