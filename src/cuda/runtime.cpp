#include "src/cuda/runtime.hpp"

#include <cuda.h>

#include "src/fail.hpp"

namespace shoal::cuda {
namespace {

/// Found at run time, since a program that links the driver cannot start without one.
struct Driver {
  decltype(&cuCtxGetCurrent) get_current = nullptr;
  decltype(&cuCtxSetCurrent) set_current = nullptr;
};

const Driver& driver() {
  static const Driver routines = [] {
    const auto find = [](const char* name) {
      void* routine = nullptr;
      cudaGetDriverEntryPointByVersion(name, &routine, 12000, cudaEnableDefault);
      return routine;
    };
    const Driver found{reinterpret_cast<decltype(Driver::get_current)>(find("cuCtxGetCurrent")),
                       reinterpret_cast<decltype(Driver::set_current)>(find("cuCtxSetCurrent"))};
    return found.set_current != nullptr ? found : Driver{};
  }();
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
  switched_ = driver().get_current != nullptr && driver().get_current(&context) == CUDA_SUCCESS;
  previous_ = context;
  error_ = switched_ ? cudaSetDevice(device) : cudaErrorInitializationError;
}

DeviceScope::DeviceScope(int device) : DeviceScope(device, std::nothrow) {
  check(error_, "select a GPU");
}

DeviceScope::~DeviceScope() {
  // cudaSetDevice would start the previous GPU, even if that was only the default.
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
