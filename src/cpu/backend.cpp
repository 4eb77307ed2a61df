#include "src/backend.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "src/cpu/copy.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal {
namespace {

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes, DeviceKind) const override {
    // Huge pages make the first touch of a large result several times cheaper.
    constexpr std::size_t kHugePage = std::size_t{2} << 20;
    const bool huge = bytes >= 2 * kHugePage;
    const std::size_t alignment = huge ? kHugePage : kAlignment;
    const std::size_t size = round_up(std::max<std::size_t>(bytes, 1), alignment);
    void* memory = std::aligned_alloc(alignment, size);
    if (memory == nullptr) fail<SystemError>("allocate", "out of memory for {} bytes", bytes);
    if (huge) madvise(memory, size, MADV_HUGEPAGE);
    return {memory, [](void* pointer) { std::free(pointer); }};
  }

  std::byte* workspace(std::size_t bytes) override {
    if (bytes > workspace_size_) {
      release_workspace();
      workspace_ = allocate(bytes, DeviceKind::cpu);
      workspace_size_ = bytes;
    }
    return static_cast<std::byte*>(workspace_.get());
  }

  void release_workspace() override {
    workspace_.reset();
    workspace_size_ = 0;
  }

  void check_location(std::string_view, std::string_view, const void*) const override {}

  void copy(const Context& ctx, const ConstView& from, const View& to) override {
    for (const Device device : {from.device(), to.device()}) {
      if (!ctx.device().can_access(device)) {
        fail("copy", "an operand is on {}, but the context runs on cpu", to_string(device));
      }
    }
    cpu::copy(ctx, from, to);
  }

  void synchronize() override {}

 private:
  std::shared_ptr<void> workspace_;
  std::size_t workspace_size_ = 0;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace shoal
