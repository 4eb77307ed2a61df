#include "src/cpu/prefetch.hpp"

#include "src/cpu/list_lookahead.hpp"

namespace shoal::cpu {
namespace {

/// In bytes. The next few such matrices are needed too soon to be fetched from memory, so the
/// fetching runs further ahead.
constexpr Index kSmallMatrix = 1024;
constexpr Index kLeadOfSmall = 16;

}  // namespace

ListPrefetch::ListPrefetch(const void* first, std::span<const Index> offsets, Index element_size,
                           Index elements, Index count, Index ticks, Index shift)
    : offsets_(offsets),
      element_size_(element_size),
      origin_(reinterpret_cast<std::uintptr_t>(first) - offsets[0] * element_size),
      count_(elements * element_size > kMostFetchedByMover ? count : 0),
      shift_(count > 1 && elements * element_size <= kSmallMatrix ? shift + kLeadOfSmall : shift),
      // A matrix may start anywhere in a line.
      length_((elements - 1) * element_size + kCacheLine),
      run_(round_up(ceil_div(length_, std::max<Index>(ticks / count, 1)), kCacheLine)),
      runs_per_tick_(ceil_div(count * ceil_div(length_, run_), ticks)) {}

std::uintptr_t ListPrefetch::start_at(Index first) {
  next_ = std::min(first + shift_, std::ssize(offsets_) - 1);
  end_ = std::min(next_ + count_, std::ssize(offsets_));
  done_ = 0;
  prefetch_line(reinterpret_cast<std::uintptr_t>(&offsets_[next_]) + kStreamDistance / 4);
  return address(next_);
}

void ListPrefetch::tick(std::span<ListPrefetch> lists) {
  for (ListPrefetch& list : lists) {
    Index next = list.next_;
    if (next == list.end_) continue;
    if (list.run_ >= list.length_) {
      // The last byte, since a line further on may be of no use.
      const Index last = list.length_ - kCacheLine + list.element_size_ - 1;
      for (const Index end = std::min(next + list.runs_per_tick_, list.end_); next < end; ++next) {
        const std::uintptr_t matrix = list.address(next);
        for (Index at = 0; at < last; at += kCacheLine) prefetch_line<Cache::l1>(matrix + at);
        prefetch_line<Cache::l1>(matrix + last);
      }
      list.next_ = next;
      continue;
    }
    Index done = list.done_;
    for (Index runs = list.runs_per_tick_; runs > 0 && next < list.end_; --runs) {
      const std::uintptr_t matrix = list.address(next);
      for (const Index stop = std::min(done + list.run_, list.length_); done < stop;
           done += kCacheLine)
        prefetch_line<Cache::l1>(matrix + done);
      if (done < list.length_) continue;
      done = 0;
      ++next;
    }
    list.next_ = next;
    list.done_ = done;
  }
}

}  // namespace shoal::cpu
