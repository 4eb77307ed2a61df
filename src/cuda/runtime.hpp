#pragma once

// The CUDA runtime, as host code and launches use it.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <type_traits>

namespace shoal::cuda {

/// Throws SystemError unless a runtime call succeeded. `action` completes "could not ...".
void check(cudaError_t error, std::string_view action);

/// The number of visible GPUs. If it is 0, `why_none` gets the reason.
int count_gpus(std::string& why_none);

/// Makes a GPU current, and then gives the caller's choice back. Every runtime call needs one, even
/// in a destructor: otherwise each rank of a node would start GPU 0, and take memory there.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  /// For cleaning up, which can do nothing about a failure.
  DeviceScope(int device, std::nothrow_t) noexcept;
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  cudaError_t error_ = cudaSuccess;
  bool switched_ = false;
  /// The driver's context, which is null if the thread has not used a GPU.
  void* previous_ = nullptr;
};

template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    Destroy(handle);
  }
};

/// Owns a stream, an event or a library's handle.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

/// Where a kernel runs.
struct Queue {
  int device = 0;
  cudaStream_t stream = nullptr;
  int multiprocessors = 1;
  /// The most dynamic shared memory that a launch may ask for.
  std::size_t shared_bytes = 0;

  /// These three are in the stream's order. Only the last waits.
  void copy(void* to, const void* from, std::size_t bytes) const;
  void zero(void* memory, std::size_t bytes) const;
  void wait() const;
};

}  // namespace shoal::cuda
