#pragma once

#include <memory>

#include "bindings/c/boundary.hpp"
#include "bindings/fortran/arrays.hpp"
#include "src/elementwise/generate.hpp"

namespace shoal::fortran {

/// What the module's handles point to. Ops take a context or a communicator alike, although the
/// library that holds them knows no MPI.
struct Executor {
  virtual ~Executor() = default;
  /// Throws if the arguments cannot be converted, and otherwise returns the C API's result.
  virtual shoal_result apply(const Arguments& given) = 0;
  /// Likewise. `dimension` may be null.
  virtual shoal_result write(const Rule& rule, const CFI_cdesc_t* out, const int* dimension) = 0;
};

struct ContextExecutor final : Executor {
  ~ContextExecutor() override {
    shoal_block_plan_destroy(plan);
    shoal_context_destroy(ctx);
  }
  shoal_result apply(const Arguments& given) override;
  shoal_result write(const Rule& rule, const CFI_cdesc_t* out, const int* dimension) override;

  shoal_context* ctx = nullptr;
  /// If the operands are blocks of mixed sizes.
  shoal_block_plan* plan = nullptr;
};

/// The result that `work` returns, or else that of its exception.
template <class Work>
shoal_result forward(const Work& work) noexcept {
  try {
    return work();
  } catch (...) {
    return c::record_exception();
  }
}

template <class Kind = Executor>
Kind& executor_of(std::string_view op, Executor* handle) {
  if (handle == nullptr) fail(op, "the context or communicator is not created, or is destroyed");
  return static_cast<Kind&>(*handle);
}

}  // namespace shoal::fortran
