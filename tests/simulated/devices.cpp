// The runtime's calls about GPUs and errors.

#include <cuda.h>

#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/simulated/device.hpp"

namespace shoal::simulated {
namespace {

thread_local int current = 0;
std::atomic<std::int64_t> uses_of_first = 0;

/// A context is the ordinal of its GPU. That makes null the first one, as it is by default.
CUresult get_context(CUcontext* context) {
  *context = std::bit_cast<CUcontext>(std::intptr_t{current});
  return CUDA_SUCCESS;
}

CUresult set_context(CUcontext context) {
  current = static_cast<int>(std::bit_cast<std::intptr_t>(context));
  return CUDA_SUCCESS;
}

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

int current_device() {
  if (current == 0) ++uses_of_first;
  return current;
}

std::int64_t uses_of_first_gpu() { return uses_of_first; }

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
  current_device();
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** routine, unsigned,
                                             unsigned long long, cudaDriverEntryPointQueryResult*) {
  const bool gets = std::strcmp(name, "cuCtxGetCurrent") == 0;
  require(gets || std::strcmp(name, "cuCtxSetCurrent") == 0, "unknown routine of the driver");
  *routine = gets ? reinterpret_cast<void*>(get_context) : reinterpret_cast<void*>(set_context);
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
