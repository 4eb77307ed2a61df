#include "shoal/context.hpp"

#include <omp.h>

#include <array>
#include <memory>

#include "src/backend.hpp"
#include "src/cpu/instruction_set.hpp"
#include "src/fail.hpp"

namespace shoal {

std::string_view name_of(Algorithm algorithm) {
  constexpr std::array<std::string_view, 3> kNames{"automatic", "vendor", "native"};
  return kNames.at(static_cast<std::size_t>(algorithm));
}

Context::Context() : Context(ContextOptions{}) {}

Context::Context(const ContextOptions& options)
    : options_(options),
      instruction_set_(cpu::choose_instruction_set(options.instruction_set)),
      backend_(options.device.kind == DeviceKind::cpu ? make_cpu_backend()
                                                      : make_cuda_backend(options_)) {
  if (options.threads < 0) fail("Context", "threads is {}, but must be 0 or more", options.threads);
}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

int Context::threads() const {
  return options_.threads > 0 ? options_.threads : omp_get_max_threads();
}

void Context::synchronize() { backend_->synchronize(); }

void Context::set_workspace(std::span<std::byte> memory) {
  if (!memory.empty()) backend_->check_location("set_workspace", "the workspace", memory.data());
  supplied_workspace_ = memory;
  backend_->release_workspace();
}

std::size_t Context::padded_workspace_size(std::size_t bytes) {
  return bytes == 0 ? 0 : bytes + kAlignment;
}

std::byte* Context::acquire_workspace(std::string_view op, std::size_t bytes) {
  if (has_supplied_workspace()) {
    void* start = supplied_workspace_.data();
    std::size_t size = supplied_workspace_.size();
    // Judged with the padding, so that the outcome does not depend on the address.
    if (size < padded_workspace_size(bytes)) {
      fail(op, "the supplied workspace has {} bytes, but this call needs {}", size,
           padded_workspace_size(bytes));
    }
    return static_cast<std::byte*>(std::align(kAlignment, bytes, start, size));
  }
  return backend_->workspace(bytes);
}

}  // namespace shoal
