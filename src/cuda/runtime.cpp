#include "src/cuda/runtime.hpp"

#include "src/fail.hpp"

namespace shoal::cuda {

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

DeviceScope::DeviceScope(int device) : device_(device) {
  check(cudaGetDevice(&previous_), "find the current GPU");
  if (previous_ != device_) check(cudaSetDevice(device_), "select a GPU");
}

DeviceScope::~DeviceScope() {
  if (previous_ != device_) cudaSetDevice(previous_);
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
