#include "shoal/context.hpp"

#include <omp.h>

#include <memory>

#include "src/backend.hpp"
#include "src/cpu/instruction_set.hpp"
#include "src/fail.hpp"

namespace shoal {
namespace {

std::unique_ptr<Backend> make_backend(const ContextOptions& options) {
  if (options.device.kind != DeviceKind::cpu) {
    fail("Context", "device {} was asked for, but this build has no CUDA backend",
         to_string(options.device));
  }
  return make_cpu_backend();
}

}  // namespace

Context::Context() : Context(ContextOptions{}) {}

Context::Context(const ContextOptions& options)
    : options_(options),
      instruction_set_(cpu::choose_instruction_set(options.instruction_set)),
      backend_(make_backend(options)) {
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
  supplied_workspace_ = memory;
  own_workspace_.reset();
  own_workspace_size_ = 0;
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
  if (bytes > own_workspace_size_) {
    own_workspace_.reset();
    own_workspace_size_ = 0;
    own_workspace_ = backend_->allocate(bytes);
    own_workspace_size_ = bytes;
  }
  return static_cast<std::byte*>(own_workspace_.get());
}

}  // namespace shoal
