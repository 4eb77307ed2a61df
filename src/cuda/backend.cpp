#include "src/cuda/backend.hpp"

#include <algorithm>
#include <bit>

#include "src/cpu/copy.hpp"
#include "src/cuda/copy.hpp"
#include "src/fail.hpp"

namespace shoal::cuda {
namespace {

constexpr std::size_t kStagingBytes = std::size_t{8} << 20;
/// Left for kernels' static shared memory, which counts against the same limit.
constexpr int kStaticSharedBytes = 1024;

int attribute(cudaDeviceAttr which, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device), "read a GPU's limits");
  return value;
}

Queue open_queue(const ContextOptions& options) {
  std::string why_none;
  const int count = count_gpus(why_none);
  if (count == 0) fail<SystemError>("Context", "there is no GPU to use: {}", why_none);
  int device = options.device.index;
  if (device == Device::kAnyIndex) check(cudaGetDevice(&device), "find the current GPU");
  if (device < 0 || device >= count) {
    fail("Context", "{} was asked for, but the GPUs here are numbered 0 to {}",
         to_string(options.device), count - 1);
  }
  if (options.own_stream && options.stream != nullptr) {
    fail("Context", "a stream was given together with own_stream");
  }
  const int shared = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  return {device, static_cast<cudaStream_t>(options.stream),
          attribute(cudaDevAttrMultiProcessorCount, device),
          static_cast<std::size_t>(shared - kStaticSharedBytes)};
}

cudaPointerAttributes locate(int device, const void* data) {
  const DeviceScope scope(device);
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, data), "find where an address is");
  return attributes;
}

/// The axis of a view that is outermost in memory, among those that can be cut.
int outermost_axis(const ConstView& view) {
  const auto step = [&](int axis) {
    return view.shape()[axis] > 1 ? std::abs(view.strides()[axis]) : -1;
  };
  int outermost = 0;
  for (int axis = 1; axis < view.rank(); ++axis) {
    if (step(axis) > step(outermost)) outermost = axis;
  }
  return outermost;
}

}  // namespace

CudaBackend::CudaBackend(ContextOptions& options) : queue_(open_queue(options)) {
  if (options.own_stream) {
    const DeviceScope scope(queue_.device);
    check(cudaStreamCreateWithFlags(&queue_.stream, cudaStreamNonBlocking), "create a stream");
    own_stream_.reset(queue_.stream);
  }
  options.device = Device::cuda(queue_.device);
  options.stream = queue_.stream;
}

CudaBackend::~CudaBackend() {
  closing_.emplace(queue_.device, std::nothrow);
  // Nobody else could wait for this stream. The caller's own may be gone already.
  if (own_stream_) cudaStreamSynchronize(own_stream_.get());
}

std::shared_ptr<void> CudaBackend::allocate(std::size_t bytes, DeviceKind where) const {
  const DeviceScope scope(queue_.device);
  const bool on_host = where == DeviceKind::cpu;
  const std::size_t size = std::max<std::size_t>(bytes, 1);
  void* memory = nullptr;
  // Not from a stream-ordered pool, whose memory NCCL's peers cannot read.
  const cudaError_t error =
      on_host ? cudaHostAlloc(&memory, size, cudaHostAllocPortable) : cudaMalloc(&memory, size);
  if (error == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    fail<SystemError>("allocate", "out of memory for {} bytes {} cuda:{}", bytes,
                      on_host ? "pinned for" : "on", queue_.device);
  }
  check(error, "allocate");
  return {memory, [on_host, device = queue_.device](void* pointer) {
            const DeviceScope freeing(device, std::nothrow);
            // Both wait for queued work that may still use the memory.
            (on_host ? cudaFreeHost : cudaFree)(pointer);
          }};
}

std::byte* CudaBackend::workspace(std::size_t bytes) {
  if (bytes > workspace_size_) {
    // Doubling bounds what the outgrown ones add up to.
    const std::size_t size = std::max(bytes, std::min(std::bit_ceil(bytes), 2 * workspace_size_));
    workspaces_.push_back(allocate(size, DeviceKind::cuda));
    workspace_size_ = size;
  }
  return workspaces_.empty() ? nullptr : static_cast<std::byte*>(workspaces_.back().get());
}

void CudaBackend::release_workspace() {
  workspaces_.clear();
  workspace_size_ = 0;
}

void CudaBackend::synchronize() {
  queue_.wait();
  if (workspaces_.size() > 1) workspaces_.erase(workspaces_.begin(), workspaces_.end() - 1);
}

void CudaBackend::check_location(std::string_view op, std::string_view name,
                                 const void* data) const {
  const cudaPointerAttributes found = locate(queue_.device, data);
  if (found.type == cudaMemoryTypeUnregistered) {
    fail(op, "{} is host memory, but the context runs on cuda:{}", name, queue_.device);
  }
  if (found.type == cudaMemoryTypeDevice && found.device != queue_.device) {
    fail(op, "{} is on cuda:{}, but the context runs on cuda:{}", name, found.device,
         queue_.device);
  }
}

void CudaBackend::copy(const Context& ctx, const ConstView& from, const View& to) {
  int host_sides = 0;
  bool pageable = false;
  const auto inspect = [&](std::string_view name, const ConstView& side) {
    if (side.device().kind == DeviceKind::cuda) return check_location("copy", name, side.data());
    const cudaMemoryType type = locate(queue_.device, side.data()).type;
    if (type == cudaMemoryTypeDevice) {
      fail("copy", "{} is GPU memory, but its view says cpu; give it Device::cuda()", name);
    }
    ++host_sides;
    pageable |= type != cudaMemoryTypeHost;
  };
  inspect("the source", from);
  inspect("the destination", to);
  if (host_sides == 0) {
    copy_on_device(queue_, from, to);
  } else if (host_sides == 1) {
    transfer(ctx, from, to);
    if (pageable) queue_.wait();
  } else {
    queue_.wait();
    cpu::copy(ctx, from, to);
  }
}

/// The bus moves only packed memory, so a side that is not packed like the host's goes through a
/// buffer.
void CudaBackend::transfer(const Context& ctx, const ConstView& from, const View& to) {
  const bool upload = from.device().kind == DeviceKind::cpu;
  const ConstView host = upload ? from : ConstView(to);
  const Layout packed = Layout::packed_like(host.shape(), host.strides());
  const bool stages_from = from.layout() != packed;
  const bool stages_to = to.layout() != packed;
  const std::size_t bytes = static_cast<std::size_t>(from.count()) * size_of(from.dtype());
  if ((stages_from || stages_to) && bytes > kStagingBytes) {
    const int axis = outermost_axis(host);
    const Index extent = host.shape()[axis];
    transfer(ctx, from.slice(axis, 0, extent / 2), to.slice(axis, 0, extent / 2));
    transfer(ctx, from.slice(axis, extent / 2, extent), to.slice(axis, extent / 2, extent));
    return;
  }
  const auto rearrange = [&](const ConstView& source, const View& target) {
    if (source.device().kind == DeviceKind::cuda) return copy_on_device(queue_, source, target);
    queue_.wait();
    cpu::copy(ctx, source, target);
  };
  const void* source = from.data();
  if (stages_from) {
    const View buffer = staging(from.device().kind, from.dtype(), packed);
    rearrange(from, buffer);
    source = buffer.data();
  }
  const View target = stages_to ? staging(to.device().kind, to.dtype(), packed) : to;
  queue_.copy(target.data(), source, bytes);
  if (stages_to) rearrange(target, to);
}

View CudaBackend::staging(DeviceKind where, DType dtype, const Layout& layout) {
  std::shared_ptr<void>& buffer = where == DeviceKind::cpu ? host_staging_ : device_staging_;
  if (!buffer) buffer = allocate(kStagingBytes, where);
  return {buffer.get(), dtype, layout, {where}};
}

}  // namespace shoal::cuda

std::unique_ptr<shoal::Backend> shoal::make_cuda_backend(ContextOptions& options) {
  return std::make_unique<cuda::CudaBackend>(options);
}
