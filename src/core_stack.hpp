#pragma once

#include <cstddef>

#include "shoal/layout.hpp"
#include "src/stack.hpp"

namespace shoal {

/// The first matrix of an operand whose last `core_rank` axes, at most 2, are its core. Kernels
/// give it its type, and take inputs as const again.
inline Stack<std::byte> core_stack(const void* data, const Layout& layout, int core_rank) {
  Stack<std::byte> stack{static_cast<std::byte*>(const_cast<void*>(data)), 1, 1};
  const int first = layout.rank() - core_rank;
  if (core_rank > 0) {
    stack.rows = layout.extent(first);
    stack.row_stride = layout.stride(first);
  }
  if (core_rank > 1) {
    stack.cols = layout.extent(first + 1);
    stack.col_stride = layout.stride(first + 1);
  }
  return stack.normalized();
}

}  // namespace shoal
