#include "src/cuda/runtime.hpp"

#include <cuda.h>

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
struct Driver {
// NOLINTBEGIN(bugprone-macro-parentheses): MEMBER is being declared
#define SHOAL_ROUTINE(NAME, MEMBER) \
  decltype(&(NAME)) MEMBER = find_in_driver<decltype(&(NAME))>(#NAME)
  SHOAL_ROUTINE(cuCtxGetCurrent, get_current);
  SHOAL_ROUTINE(cuCtxSetCurrent, set_current);
  SHOAL_ROUTINE(cuDeviceGet, get_device);
  SHOAL_ROUTINE(cuDevicePrimaryCtxRetain, retain);
  SHOAL_ROUTINE(cuDevicePrimaryCtxRelease, release);
#undef SHOAL_ROUTINE
  // NOLINTEND(bugprone-macro-parentheses)

  /// Makes current the primary context of a GPU that the runtime has started. The runtime's own
  /// reference keeps that context alive, so shoal holds none. Returns whether it could.
  bool enter(int ordinal, CUcontext& previous) const {
    if (!get_current || !set_current || !get_device || !retain || !release) return false;
    CUdevice device = 0;
    CUcontext primary = nullptr;
    return get_device(&device, ordinal) == CUDA_SUCCESS &&
           retain(&primary, device) == CUDA_SUCCESS && release(device) == CUDA_SUCCESS &&
           get_current(&previous) == CUDA_SUCCESS && set_current(primary) == CUDA_SUCCESS;
  }
};

const Driver& driver() {
  static const Driver routines;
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
  error_ = cudaInitDevice(device, 0, 0);
  if (error_ != cudaSuccess) return;
  CUcontext context = nullptr;
  switched_ = driver().enter(device, context);
  previous_ = context;
  if (!switched_) error_ = cudaErrorDevicesUnavailable;
}

DeviceScope::DeviceScope(int device) : DeviceScope(device, std::nothrow) {
  check(error_, "select a GPU");
}

DeviceScope::~DeviceScope() {
  if (switched_) driver().set_current(static_cast<CUcontext>(previous_));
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
