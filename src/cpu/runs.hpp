#pragma once

// An operand of batch stride 1 as runs, each of which is one element of neighbouring matrices.

#include <algorithm>
#include <cstdint>

#include "src/cpu/prefetch.hpp"

namespace shoal::cpu {

/// Enough for a run to arrive nearly as fast as a part of one long stream, as measured.
inline constexpr Index kRunBytes = 8 * kCacheLine;

/// The elements of a matrix that are wanted. A triangle includes the diagonal.
enum class Elements : std::uint8_t { all, lower, upper };

/// The columns [first, last) that a row has of them.
struct RowSpan {
  constexpr RowSpan(Elements wanted, Index row, Index cols)
      : first(wanted == Elements::upper ? row : 0),
        last(wanted == Elements::lower ? row + 1 : cols) {}

  Index first;
  Index last;
};

/// Visits the runs of `count` matrices row by row, and then those of the next `count`.
template <class T>
class Runs {
 public:
  Runs(const Stack<T>& stack, Index count, Elements wanted)
      : stack_(stack), count_(count), wanted_(wanted) {
    start_row();
  }

  /// In elements from the start of the stack.
  [[gnu::always_inline]] Index next() {
    const Index offset = offset_;
    offset_ += stack_.col_stride;
    if (--left_ == 0) {
      if (++row_ == stack_.rows) {
        row_ = 0;
        first_ += count_;
      }
      start_row();
    }
    return offset;
  }

 private:
  [[gnu::always_inline]] void start_row() {
    const RowSpan span(wanted_, row_, stack_.cols);
    offset_ = first_ + row_ * stack_.row_stride + span.first * stack_.col_stride;
    left_ = span.last - span.first;
  }

  Stack<T> stack_;
  Index count_;
  Elements wanted_;
  Index first_ = 0;
  Index row_ = 0;
  Index offset_ = 0;
  /// Runs in this row.
  Index left_ = 0;
};

/// Fetches runs ahead of a loop that visits them in that order, since the hardware cannot follow so
/// many streams. They are used soon after they arrive, because if the batch's size is a power of
/// two, they all compete for the same few cache sets.
template <class T>
class RunPrefetch {
 public:
  RunPrefetch(const Stack<T>& stack, Index count, Elements wanted = Elements::all)
      : runs_(stack, count, wanted),
        origin_(reinterpret_cast<std::uintptr_t>(stack.data)),
        bytes_(count * Index{sizeof(T)}) {
    const Index lead = std::min({ceil_div(kLeadBytes, bytes_), kMostLead, stack.rows * stack.cols});
    for (Index run = 0; run < lead; ++run) runs_.next();
  }

  /// Call this once for each run.
  [[gnu::always_inline]] void tick() {
    const std::uintptr_t run = origin_ + runs_.next() * sizeof(T);
    for (Index at = 0; at < bytes_; at += kCacheLine) prefetch_line<Cache::l1>(run + at);
    prefetch_line<Cache::l1>(run + bytes_ - 1);
  }

 private:
  static constexpr Index kLeadBytes = 128 * kCacheLine;
  static constexpr Index kMostLead = 64;

  Runs<T> runs_;
  std::uintptr_t origin_;
  Index bytes_;
};

/// Asks at once for all the runs of a small operand that is not staged, if it has any.
template <class T>
void prefetch_runs(const Stack<T>& stack, Index count) {
  if (stack.batch_stride != 1 || count < 2) return;
  for (Index row = 0; row < stack.rows; ++row) {
    const auto run = reinterpret_cast<std::uintptr_t>(&stack(row, 0));
    for (Index at = 0; at < count * Index{sizeof(T)} + kToNewLines; at += kCacheLine)
      prefetch_line(run + at);
  }
}

/// Whether one cache line of each run is more than the L2 cache can keep until it is used, because
/// strides with a large power of two in them confine the lines to a few sets.
template <class T>
bool crowds_cache(const Stack<T>& stack) {
  constexpr Index kPage = 4096;
  constexpr Index kHalfOfCache = Index{512} << 10;
  const Index bits = (stack.row_stride | stack.col_stride) * Index{sizeof(T)} | kPage;
  return stack.batch_stride == 1 && stack.rows * stack.cols * (bits & -bits) > kHalfOfCache;
}

}  // namespace shoal::cpu
