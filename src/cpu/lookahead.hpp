#pragma once

#include <cstdint>
#include <cstdlib>

#include "src/cpu/prefetch.hpp"
#include "src/nest.hpp"

namespace shoal::cpu {

/// Asks for the memory of one track of the next tile, so that it arrives during the work on this
/// one. Hardware prefetch stops whenever a kernel stays in cache.
class Lookahead {
 public:
  /// `box` is a whole tile, and `size` is that of an element. With no `data` it does nothing.
  Lookahead(const Nest& box, int track, const void* data, Index size) : track_(track), size_(size) {
    if (data == nullptr) return;
    Nest own;
    for (const Nest::Axis& axis : box.axes) {
      if (axis.strides[track] != 0) own.add({axis.extent, {axis.strides[track] * size}});
    }
    own = own.ordered_by(0);
    start_ = reinterpret_cast<std::uintptr_t>(data) + own.origin[0];
    run_ = size;
    int axis = 0;
    for (; axis < own.rank && own.axes[axis].strides[0] <= run_ + kCacheLine; ++axis) {
      run_ += (own.axes[axis].extent - 1) * own.axes[axis].strides[0];
    }
    if (axis < own.rank) runs_ = own.axes[axis];
  }

  /// Always inlined, since GCC drops calls of a function that does nothing but prefetch.
  [[gnu::always_inline]] void fetch(const Nest::Offsets& current, const Nest::Offsets& next) const {
    if (run_ == 0 || next[track_] == current[track_]) return;
    std::uintptr_t line = start_ + next[track_] * size_;
    for (Index i = 0; i < runs_.extent; ++i, line += runs_.strides[0]) {
      for (Index at = 0; at < run_; at += kCacheLine) prefetch_line(line + at);
      prefetch_line(line + run_ - 1);
    }
  }

 private:
  int track_;
  Index size_;
  std::uintptr_t start_ = 0;
  /// The bytes of a stretch without gaps, and the stretches along the next axis.
  Index run_ = 0;
  Nest::Axis runs_;
};

}  // namespace shoal::cpu
