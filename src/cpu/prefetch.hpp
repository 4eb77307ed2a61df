#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "src/cpu/listed.hpp"

namespace shoal::cpu {

/// The cache that a line is fetched into.
enum class Cache : std::uint8_t { l2 = 2, l1 = 3 };

/// Asks for a cache line. The address is an integer because it may be outside any object.
template <Cache Into = Cache::l2>
[[gnu::always_inline]] inline void prefetch_line(std::uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, static_cast<int>(Into));
}

/// How far ahead a stream is fetched: enough bytes to cover the latency of memory.
inline constexpr Index kStreamDistance = 4096;

/// A run of an interleaved operand shares its first line with the run before, unless it is aligned.
/// From this many bytes on, each step of a line meets one that has not been fetched.
inline constexpr Index kToNewLines = kCacheLine - 1;

/// For a stream that advances by `Bytes` at a time.
template <std::size_t Bytes, Cache Into = Cache::l2>
[[gnu::always_inline]] inline void prefetch_ahead(const void* current) {
#pragma GCC unroll 32
  for (std::size_t offset = 0; offset < Bytes; offset += kCacheLine) {
    prefetch_line<Into>(reinterpret_cast<std::uintptr_t>(current) + kStreamDistance + offset);
  }
}

/// Fetches `count` matrices whose places are in a table, evenly over `ticks` calls of tick().
class ListPrefetch {
 public:
  ListPrefetch() = default;

  ListPrefetch(const void* first, std::span<const Index> offsets, Index element_size,
               Index elements, Index count, Index ticks, Index shift);

  [[nodiscard]] bool is_used() const { return !offsets_.empty(); }

  /// Returns the address of the first.
  std::uintptr_t start_at(Index first);

  static void tick(std::span<ListPrefetch> lists);

 private:
  [[nodiscard]] std::uintptr_t address(Index matrix) const {
    return origin_ + offsets_[matrix] * element_size_;
  }

  std::span<const Index> offsets_;
  Index element_size_ = 0;
  std::uintptr_t origin_ = 0;
  Index count_ = 0;
  Index shift_ = 0;
  /// In bytes: of a matrix, and the most of it that is fetched at once.
  Index length_ = 0;
  Index run_ = 0;
  Index runs_per_tick_ = 0;
  /// The matrices that are left, and the bytes of the first that are not.
  Index next_ = 0;
  Index end_ = 0;
  Index done_ = 0;
};

/// Fetches the next matrices a few cache lines at a time, from inside the arithmetic on the current
/// ones. Hardware prefetch stops whenever a kernel stops reading memory, so it cannot overlap them.
class Prefetch {
 public:
  /// Each tick takes `runs` runs of `bytes`, moving on by `step` after each.
  struct Stream {
    std::uintptr_t next = 0;
    Index step = 0;
    Index runs = 0;
    Index bytes = 0;
  };
  static constexpr std::size_t kStreams = 3;

  /// Spreads `count` matrices over `ticks` calls of tick(), from `shift` after the one that
  /// start_at() names. Matrices that are neither nearly contiguous nor interleaved are left alone.
  template <class T>
  void add(const Stack<T>& stack, Index count, Index ticks, Index shift = 0) {
    constexpr auto kSize = static_cast<Index>(sizeof(T));
    const Index elements = stack.rows * stack.cols;
    const Index within = (stack.rows - 1) * stack.row_stride + (stack.cols - 1) * stack.col_stride;
    const Index span = (count - 1) * stack.batch_stride + within + 1;
    Stream& stream = streams_[added_];
    Index start = shift * stack.batch_stride * kSize;
    if (stack.batch_stride > 0 && span > 0 && span <= 2 * count * elements) {
      stream.step = stream.bytes = ceil_div(span * kSize, ticks);
      stream.runs = 1;
    } else if (stack.batch_stride == 1 && elements > 1 && within % (elements - 1) == 0) {
      stream = {0, within / (elements - 1) * kSize, ceil_div(elements, ticks), count * kSize};
      start += kToNewLines;
    }
    origins_[added_++] = {reinterpret_cast<std::uintptr_t>(stack.data) + start,
                          stack.batch_stride * kSize};
  }

  /// The same, but several matrices from a table are fetched by tick_lists().
  template <class T>
  void add(const Listed<T>& listed, Index count, Index ticks, Index shift = 0) {
    const Stack<T>& stack = listed;
    if (listed.offsets.empty()) return add(stack, count, ticks, shift);
    lists_[added_] = {stack.data, listed.offsets, sizeof(T), stack.rows * stack.cols,
                      count,      ticks,          shift};
    has_lists_ = true;
    add(count == 1 ? stack : Stack<T>(), count, ticks);
  }

  /// `first` may lie past the end of the stacks.
  void start_at(Index first) {
    for (std::size_t i = 0; i < kStreams; ++i) {
      streams_[i].next = origins_[i].address + first * origins_[i].matrix_bytes;
    }
    for (std::size_t i = 0; has_lists_ && i < added_; ++i) {
      if (lists_[i].is_used()) streams_[i].next = lists_[i].start_at(first);
    }
  }

  /// Kernels in lanes call this beside tick().
  [[gnu::always_inline]] void tick_lists() {
    if (has_lists_) ListPrefetch::tick({lists_.data(), added_});
  }

  /// How often tick() has been called. A kernel can run once with no streams, to find its pace.
  [[nodiscard]] Index ticks() const { return std::max<Index>(ticks_, 1); }

  [[gnu::always_inline]] void tick() {
    ++ticks_;
#pragma GCC unroll 3
    for (Stream& stream : streams_) {
      std::uintptr_t next = stream.next;
      for (Index i = 0; i < stream.bytes; i += kCacheLine) prefetch_line<Cache::l1>(next + i);
      next += stream.step;
      if (stream.runs > 1) [[unlikely]] {  // Which keeps this out of the kernels' registers.
        for (Index run = 1; run < stream.runs; ++run, next += stream.step) {
          for (Index i = 0; i < stream.bytes; i += kCacheLine) prefetch_line(next + i);
        }
      }
      stream.next = next;
    }
  }

  /// For an innermost loop, which keeps them in registers and fetches a line or so per step.
  struct Cursor {
    std::uintptr_t next;
    Index step;
  };
  [[nodiscard]] Cursor cursor(std::size_t i) const {
    return {streams_[i].next, streams_[i].step == streams_[i].bytes ? streams_[i].step : 0};
  }
  void continue_from(std::size_t i, Cursor cursor) { streams_[i].next = cursor.next; }

 private:
  struct Origin {
    std::uintptr_t address = 0;
    Index matrix_bytes = 0;
  };
  std::array<Stream, kStreams> streams_ = {};
  std::array<Origin, kStreams> origins_ = {};
  std::array<ListPrefetch, kStreams> lists_ = {};
  std::size_t added_ = 0;
  bool has_lists_ = false;
  Index ticks_ = 0;
};

}  // namespace shoal::cpu
