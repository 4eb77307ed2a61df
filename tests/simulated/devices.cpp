// The runtime's calls about GPUs and errors.

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/simulated/device.hpp"

namespace shoal::simulated {
namespace {

thread_local int current = 0;

int device_count() {
  const char* const count = std::getenv("SHOAL_SIMULATED_GPUS");
  return count == nullptr ? 8 : std::atoi(count);
}

}  // namespace

void break_rule(const char* rule) {
  std::fprintf(stderr, "simulated device: %s\n", rule);
  std::abort();
}

std::unique_lock<std::recursive_mutex> lock() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

int current_device() { return current; }

}  // namespace shoal::simulated

using namespace shoal::simulated;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaGetDeviceCount(int* count) {
  if (device_count() == 0) return cudaErrorNoDevice;
  *count = device_count();
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= device_count()) return cudaErrorInvalidDevice;
  current = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {};
  std::strcpy(properties->name, "simulated device (not a GPU)");
  properties->uuid.bytes[15] = static_cast<char>(device);
  properties->totalGlobalMem = kDeviceMemory;
  properties->major = 8;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int) {
  // One multiprocessor, so that kernels that loop over their work do so in small tests.
  *value = which == cudaDevAttrMultiProcessorCount ? 1 : kSharedMemory;
  require(*value == 1 || which == cudaDevAttrMaxSharedMemoryPerBlockOptin, "unknown attribute");
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorNoDevice ? "no simulated device" : "an error on the simulated device";
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
