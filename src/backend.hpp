#pragma once

#include <cstddef>
#include <memory>

#include "shoal/context.hpp"
#include "shoal/view.hpp"

namespace shoal {

/// Of every allocation and workspace. It suits cache lines and cuBLAS alike.
inline constexpr std::size_t kAlignment = 256;

/// The memory and the queue of one kind of device. Ops reach a device through Op's kernels instead.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Throws SystemError when memory runs out. The result may outlive the backend.
  [[nodiscard]] virtual std::shared_ptr<void> allocate(std::size_t bytes) const = 0;

  /// The views are not empty, have one shape and dtype, and do not overlap.
  virtual void copy(const Context& ctx, const ConstView& from, const View& to) = 0;

  virtual void synchronize() = 0;
};

std::unique_ptr<Backend> make_cpu_backend();

}  // namespace shoal
