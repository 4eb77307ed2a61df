// The runtime's calls about memory.

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "src/scalar.hpp"
#include "tests/simulated/device.hpp"

namespace shoal::simulated {
namespace {

/// It ends as near an inaccessible page as its alignment allows.
struct Allocation {
  std::size_t bytes;
  cudaMemoryType type;
  int device;
  char* pages;
  std::size_t page_bytes;

  void protect(bool open) const {
    if (type == cudaMemoryTypeHost) open = true;
    require(mprotect(pages, page_bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE) == 0,
            "mprotect failed");
  }
};

const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
// Never destroyed, since a tensor may be freed at exit.
auto& allocations = *new std::map<const char*, Allocation, std::greater<>>;

int accesses = 0;

const Allocation* find(const void* data, std::size_t bytes) {
  const auto* const start = static_cast<const char*>(data);
  const auto found = allocations.lower_bound(start);
  if (found == allocations.end()) return nullptr;
  return static_cast<std::size_t>(start - found->first) + bytes <= found->second.bytes
             ? &found->second
             : nullptr;
}

cudaError_t allocate(void** memory, std::size_t bytes, cudaMemoryType type) {
  if (bytes > kDeviceMemory) return cudaErrorMemoryAllocation;
  const auto guard = lock();
  const std::size_t page_bytes = round_up(bytes, page);
  void* const mapping = mmap(nullptr, page_bytes + 2 * page, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return cudaErrorMemoryAllocation;
  const Allocation allocation{bytes, type, current_device(), static_cast<char*>(mapping) + page,
                              page_bytes};
  char* const end = allocation.pages + page_bytes;
  char* const start = end - round_up(bytes, 256);
  allocation.protect(true);
  std::memset(start, 0xff, std::min<std::size_t>(bytes, 1 << 20));  // NaN, or -1.
  ASAN_POISON_MEMORY_REGION(allocation.pages, start - allocation.pages);
  ASAN_POISON_MEMORY_REGION(start + bytes, end - start - bytes);
  allocation.protect(accesses > 0);
  allocations.emplace(start, allocation);

  *memory = start;
  return cudaSuccess;
}

cudaError_t release(void* memory, cudaMemoryType type) {
  cudaDeviceSynchronize();
  const auto guard = lock();
  const auto node = allocations.extract(static_cast<const char*>(memory));
  require(node && node.mapped().type == type, "memory was freed by the wrong call, or twice");
  const Allocation& allocation = node.mapped();
  ASAN_UNPOISON_MEMORY_REGION(allocation.pages, page);
  ASAN_UNPOISON_MEMORY_REGION(allocation.pages + allocation.page_bytes - page, page);
  munmap(allocation.pages - page, allocation.page_bytes + 2 * page);
  return cudaSuccess;
}

}  // namespace

bool is_device_memory(const void* data, std::size_t bytes) {
  const auto guard = lock();
  const Allocation* const allocation = find(data, bytes);
  return allocation != nullptr && allocation->type == cudaMemoryTypeDevice;
}

DeviceAccess::DeviceAccess() {
  if (accesses++ > 0) return;
  for (const auto& entry : allocations) entry.second.protect(true);
}

DeviceAccess::~DeviceAccess() {
  if (--accesses > 0) return;
  for (const auto& entry : allocations) entry.second.protect(false);
}

}  // namespace shoal::simulated

using namespace shoal::simulated;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  return allocate(memory, bytes, cudaMemoryTypeDevice);
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned) {
  return allocate(memory, bytes, cudaMemoryTypeHost);
}

cudaError_t cudaFree(void* memory) { return release(memory, cudaMemoryTypeDevice); }
cudaError_t cudaFreeHost(void* memory) { return release(memory, cudaMemoryTypeHost); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* data) {
  const auto guard = lock();
  current_device();
  const Allocation* const allocation = find(data, 1);
  *attributes = {};
  attributes->type = allocation != nullptr ? allocation->type : cudaMemoryTypeUnregistered;
  attributes->device = allocation != nullptr ? allocation->device : cudaInvalidDeviceId;
  return cudaSuccess;
}

// Even from pageable memory, a copy is allowed to happen later.
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  require(kind == cudaMemcpyDefault, "only cudaMemcpyDefault is simulated");
  for (const void* side : {from, static_cast<const void*>(to)}) {
    require(is_device_memory(side) == is_device_memory(side, bytes),
            "a copy leaves its allocation");
  }
  enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream) {
  require(is_device_memory(memory, bytes), "cudaMemsetAsync needs device memory");
  enqueue(stream, [=] { std::memset(memory, value, bytes); });
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
