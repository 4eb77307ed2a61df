#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include "shoal/error.hpp"

namespace shoal {

/// Throws "shoal::<op>: <message>".
template <class Exception = InvalidArgument, class... Args>
[[noreturn, gnu::cold]] void fail(std::string_view op, fmt::format_string<Args...> message,
                                  Args&&... args) {
  throw Exception(
      fmt::format("shoal::{}: {}", op, fmt::format(message, std::forward<Args>(args)...)));
}

}  // namespace shoal
