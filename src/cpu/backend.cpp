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
  [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes) const override {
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

  void copy(const Context& ctx, const ConstView& from, const View& to) override {
    for (const Device device : {from.device(), to.device()}) {
      if (!ctx.device().can_access(device)) {
        fail("copy", "an operand is on {}, but the context runs on cpu", to_string(device));
      }
    }
    cpu::copy(ctx, from, to);
  }

  void synchronize() override {}
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace shoal
