// The runtime's calls about GPUs and errors.

#include <cuda.h>

#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <string_view>

#include "tests/simulated/device.hpp"

namespace shoal::simulated {
namespace {

thread_local int current = 0;
std::atomic<std::int64_t> uses_of_first = 0;
std::atomic<int> retained = 0;
/// The GPUs on whose primary contexts the runtime has a reference of its own.
auto& started = *new std::set<int>;

/// A context is one more than the ordinal of its GPU. Without one, a thread is on the first.
CUresult get_context(CUcontext* context) {
  *context = std::bit_cast<CUcontext>(std::intptr_t{current == 0 ? 0 : current + 1});
  return CUDA_SUCCESS;
}

CUresult set_context(CUcontext context) {
  current = context == nullptr ? 0 : static_cast<int>(std::bit_cast<std::intptr_t>(context)) - 1;
  return CUDA_SUCCESS;
}

CUresult get_device(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult retain_context(CUcontext* context, CUdevice device) {
  if (device == 0) ++uses_of_first;
  ++retained;
  *context = std::bit_cast<CUcontext>(std::intptr_t{device + 1});
  return CUDA_SUCCESS;
}

CUresult release_context(CUdevice device) {
  const auto guard = lock();
  require(retained-- > 0 && started.contains(device),
          "a primary context is reset when its last reference is released");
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

int retained_contexts() { return retained; }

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

cudaError_t cudaInitDevice(int device, unsigned, unsigned) {
  const auto guard = lock();
  if (device == 0) ++uses_of_first;
  started.insert(device);
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** routine, unsigned,
                                             unsigned long long, cudaDriverEntryPointQueryResult*) {
  const std::map<std::string_view, void*> routines{
      {"cuCtxGetCurrent", reinterpret_cast<void*>(get_context)},
      {"cuCtxSetCurrent", reinterpret_cast<void*>(set_context)},
      {"cuDeviceGet", reinterpret_cast<void*>(get_device)},
      {"cuDevicePrimaryCtxRetain", reinterpret_cast<void*>(retain_context)},
      {"cuDevicePrimaryCtxRelease", reinterpret_cast<void*>(release_context)}};
  *routine = routines.at(name);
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
