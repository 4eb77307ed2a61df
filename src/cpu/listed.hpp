#pragma once

#include <concepts>
#include <span>

#include "src/stack.hpp"

namespace shoal::cpu {

/// A stack whose matrices may lie where a table says, as blocks of one size among others do. They
/// are then packed, and batch_stride is merely one that suits no kernel's special case.
template <class T>
struct Listed : Stack<T> {
  /// In elements from any origin, or empty for equal distances. Entries past the last matrix tell
  /// what will be wanted next, and memory must hold kListLookahead of them.
  std::span<const Index> offsets;

  Listed() = default;

  template <std::convertible_to<Stack<T>> Other>
  Listed(const Other& other) : Stack<T>(other) {
    if constexpr (requires { other.offsets; }) offsets = other.offsets;
  }

  Listed(const Stack<T>& stack, std::span<const Index> table) : Stack<T>(stack), offsets(table) {}

  [[nodiscard]] Listed from(Index first) const {
    if (offsets.empty()) return Stack<T>::from(first);
    return {this->over(this->data + (offsets[first] - offsets[0])), offsets.subspan(first)};
  }

  [[nodiscard]] Listed columns(Index first, Index count) const {
    return {Stack<T>::columns(first, count), offsets};
  }
};

}  // namespace shoal::cpu
