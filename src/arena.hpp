#pragma once

#include <cstddef>

#include "src/scalar.hpp"

namespace shoal {

/// Hands out parts of a workspace. One with no memory hands out null and only counts, so the code
/// that lays a workspace out is also the code that measures it.
class Arena {
 public:
  constexpr explicit Arena(std::byte* memory = nullptr, std::size_t alignment = kCacheLine)
      : memory_(memory), alignment_(alignment) {}

  /// Uninitialised.
  template <class T>
  SHOAL_HOST_DEVICE T* take(Index count) {
    const std::size_t start = used_;
    used_ += round_up(static_cast<std::size_t>(count) * sizeof(T), alignment_);
    return memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + start);
  }

  [[nodiscard]] constexpr std::size_t used() const { return used_; }

 private:
  std::byte* memory_;
  std::size_t alignment_;
  std::size_t used_ = 0;
};

}  // namespace shoal
