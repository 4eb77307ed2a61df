#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "shoal/context.hpp"
#include "shoal/view.hpp"

namespace shoal {

/// Of every allocation and workspace. It suits cache lines and cuBLAS alike.
inline constexpr std::size_t kAlignment = 256;

/// The memory and the queue of one kind of device. Ops reach a device through Op's kernels instead.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Memory on the backend's device, or host memory that suits it. Throws SystemError when memory
  /// runs out. The result may outlive the backend, and work that is queued on it may too.
  [[nodiscard]] virtual std::shared_ptr<void> allocate(std::size_t bytes,
                                                       DeviceKind where) const = 0;

  /// Scratch on the device that is kept from call to call, and is valid until the next request.
  virtual std::byte* workspace(std::size_t bytes) = 0;
  virtual void release_workspace() = 0;

  /// Throws if an operand is not where its view says, as far as the backend can tell.
  virtual void check_location(std::string_view op, std::string_view name,
                              const void* data) const = 0;

  /// The views are not empty, have one shape and dtype, and do not overlap.
  virtual void copy(const Context& ctx, const ConstView& from, const View& to) = 0;

  virtual void synchronize() = 0;
};

std::unique_ptr<Backend> make_cpu_backend();

/// Fills in the device's ordinal and the stream.
std::unique_ptr<Backend> make_cuda_backend(ContextOptions& options);

}  // namespace shoal
