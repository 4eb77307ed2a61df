#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "src/backend.hpp"
#include "src/cuda/blas.hpp"
#include "src/cuda/runtime.hpp"

namespace shoal::cuda {

/// One stream of one GPU, with the libraries' handles and the scratch that go with it.
class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(ContextOptions& options);
  ~CudaBackend() override;

  [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes, DeviceKind where) const override;
  std::byte* workspace(std::size_t bytes) override;
  void release_workspace() override;
  void check_location(std::string_view op, std::string_view name, const void* data) const override;
  void copy(const Context& ctx, const ConstView& from, const View& to) override;
  void synchronize() override;

  [[nodiscard]] const Queue& queue() const { return queue_; }
  [[nodiscard]] Libraries& libraries() { return libraries_; }

 private:
  void transfer(const Context& ctx, const ConstView& from, const View& to);
  View staging(DeviceKind where, DType dtype, const Layout& layout);

  /// Set by the destructor, and the last to go.
  std::optional<DeviceScope> closing_;
  Queue queue_;
  Owned<cudaStream_t, cudaStreamDestroy> own_stream_;
  Libraries libraries_{queue_};
  /// The last is in use. Freeing waits for the GPU, so outgrown ones stay until the next wait.
  std::vector<std::shared_ptr<void>> workspaces_;
  std::size_t workspace_size_ = 0;
  std::shared_ptr<void> host_staging_;
  std::shared_ptr<void> device_staging_;
};

/// The context is a CUDA one.
inline CudaBackend& backend_of(const Context& ctx) {
  return static_cast<CudaBackend&>(ctx.backend());
}

}  // namespace shoal::cuda
