#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "src/stack.hpp"

namespace shoal::cpu {

/// Fetches the next matrices a few cache lines at a time, from inside the arithmetic on the current
/// ones. Hardware prefetch stops whenever a kernel stops reading memory, so it cannot overlap them.
class Prefetch {
 public:
  /// Spreads matrices [first, first + count) over the next `ticks` calls of tick(). They may lie
  /// past the end of the stack. Matrices that are not nearly contiguous are left alone.
  template <class T>
  void aim(std::size_t stream, const Stack<T>& stack, Index first, Index count, Index ticks) {
    constexpr auto kSize = static_cast<Index>(sizeof(T));
    const Index span = (count - 1) * stack.batch_stride + (stack.rows - 1) * stack.row_stride +
                       (stack.cols - 1) * stack.col_stride + 1;
    const bool dense = stack.batch_stride > 0 && span <= 2 * count * stack.rows * stack.cols;
    Stream& target = streams_[stream];
    target.next = reinterpret_cast<std::uintptr_t>(stack.data) + first * stack.batch_stride * kSize;
    target.goal = target.next;
    target.step = dense && span > 0 ? ceil_div(span * kSize, ticks) : 0;
  }

  [[gnu::always_inline]] void tick() {
    for (Stream& stream : streams_) {
      stream.goal += stream.step;
      for (; stream.next < stream.goal; stream.next += kCacheLine) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may be outside any object
        __builtin_prefetch(reinterpret_cast<const void*>(stream.next), 0, 2);
      }
    }
  }

 private:
  struct Stream {
    std::uintptr_t next = 0;
    std::uintptr_t goal = 0;
    std::uintptr_t step = 0;
  };
  std::array<Stream, 3> streams_ = {};
};

}  // namespace shoal::cpu
