#include "src/cuda/runtime.hpp"

#include <cuda.h>

#include <map>
#include <mutex>

#include "src/fail.hpp"

namespace shoal::cuda {
namespace {

template <class Routine>
Routine find_in_driver(const char* name) {
  void* routine = nullptr;
  cudaGetDriverEntryPointByVersion(name, &routine, 12000, cudaEnableDefault);
  return reinterpret_cast<Routine>(routine);
}

/// Found at run time, since a program that links the driver cannot start without one. The runtime's
/// cudaSetDevice will not do: it cannot give back a thread that had no GPU without starting one.
class Driver {
 public:
  /// Returns whether it could.
  bool enter(int device, CUcontext& previous) {
    if (!get_current_ || !set_current_ || !get_device_ || !retain_) return false;
    const std::lock_guard lock(mutex_);
    CUcontext& context = contexts_[device];
    CUdevice handle = 0;
    if (context == nullptr && (get_device_(&handle, device) != CUDA_SUCCESS ||
                               retain_(&context, handle) != CUDA_SUCCESS)) {
      return false;
    }
    return get_current_(&previous) == CUDA_SUCCESS && set_current_(context) == CUDA_SUCCESS;
  }

  void leave(CUcontext previous) const { set_current_(previous); }

 private:
// NOLINTBEGIN(bugprone-macro-parentheses): MEMBER is being declared
#define SHOAL_ROUTINE(NAME, MEMBER) \
  decltype(&(NAME)) MEMBER = find_in_driver<decltype(&(NAME))>(#NAME)
  SHOAL_ROUTINE(cuCtxGetCurrent, get_current_);
  SHOAL_ROUTINE(cuCtxSetCurrent, set_current_);
  SHOAL_ROUTINE(cuDeviceGet, get_device_);
  SHOAL_ROUTINE(cuDevicePrimaryCtxRetain, retain_);
#undef SHOAL_ROUTINE
  // NOLINTEND(bugprone-macro-parentheses)
  std::mutex mutex_;
  /// Each GPU's primary context, which is the runtime's too. It is held for good, as there.
  std::map<int, CUcontext> contexts_;
};

Driver& driver() {
  static Driver& routines = *new Driver;  // A tensor may be freed at exit.
  return routines;
}

}  // namespace

void check(cudaError_t error, std::string_view action) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // Or the caller's next check of its own launch would find this error.
  fail<SystemError>("cuda", "could not {}: {}", action, cudaGetErrorString(error));
}

int count_gpus(std::string& why_none) {
  int count = 0;  // A failed call leaves it unwritten.
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaSuccess && count > 0) return count;
  cudaGetLastError();
  int driver = 0;
  cudaDriverGetVersion(&driver);
  why_none = driver == 0 ? "no NVIDIA driver is installed"
                         : cudaGetErrorString(error == cudaSuccess ? cudaErrorNoDevice : error);
  return 0;
}

DeviceScope::DeviceScope(int device, std::nothrow_t) noexcept {
  int current = 0;
  error_ = cudaGetDevice(&current);
  if (error_ != cudaSuccess || current == device) return;
  CUcontext context = nullptr;
  switched_ = driver().enter(device, context);
  previous_ = context;
  if (!switched_) error_ = cudaErrorDevicesUnavailable;
}

DeviceScope::DeviceScope(int device) : DeviceScope(device, std::nothrow) {
  check(error_, "select a GPU");
}

DeviceScope::~DeviceScope() {
  if (switched_) driver().leave(static_cast<CUcontext>(previous_));
}

void Queue::copy(void* to, const void* from, std::size_t bytes) const {
  const DeviceScope scope(device);
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copy");
}

void Queue::zero(void* memory, std::size_t bytes) const {
  const DeviceScope scope(device);
  check(cudaMemsetAsync(memory, 0, bytes, stream), "clear memory");
}

void Queue::wait() const {
  const DeviceScope scope(device);
  check(cudaStreamSynchronize(stream), "finish the work on a stream");
}

}  // namespace shoal::cuda
