#pragma once

// What every C function shares: its handles, and the catching of exceptions.

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>

#include "shoal/context.hpp"
#include "shoal/shoal.h"
#include "src/fail.hpp"

struct shoal_context {  // NOLINT(readability-identifier-naming): C's name
  /// Communicators share it.
  std::shared_ptr<shoal::Context> context;
};

namespace shoal::c {

/// For a catch block: makes the exception the thread's last error.
shoal_result record_exception() noexcept;

template <class Work>
shoal_result guarded(const Work& work) noexcept {
  try {
    work();
    return SHOAL_SUCCESS;
  } catch (...) {
    return record_exception();
  }
}

template <class T>
T* not_null(std::string_view op, std::string_view name, T* pointer) {
  if (pointer == nullptr) fail(op, "{} is a null pointer", name);
  return pointer;
}

inline Context& context_of(std::string_view op, const shoal_context* ctx) {
  return *not_null(op, "the context", ctx)->context;
}

/// The enumerator at the position of `text` in `names`.
template <class Enum>
Enum choose(std::string_view op, std::string_view name, const char* text,
            std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, not_null(op, name, text));
  if (found == names.end()) {
    fail(op, "{} is '{}', but must be one of {}", name, text, fmt::join(names, ", "));
  }
  return static_cast<Enum>(found - names.begin());
}

}  // namespace shoal::c
