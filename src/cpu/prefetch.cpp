#include "src/cpu/prefetch.hpp"

#include "src/cpu/list_lookahead.hpp"

namespace shoal::cpu {
namespace {

/// In bytes. The next few such matrices fit in the nearest cache, but are needed too soon to be
/// fetched from memory, so the fetching runs further ahead.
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
    Index done = list.done_;
    const bool is_small = list.length_ < kSmallMatrix + kCacheLine;
    for (Index runs = list.runs_per_tick_; runs > 0 && next < list.end_; --runs) {
      const std::uintptr_t matrix = list.address(next);
      const Index stop = std::min(done + list.run_, list.length_);
      if (is_small) {
        for (; done < stop; done += kCacheLine) prefetch_near(matrix + done);
      } else {
        for (; done < stop; done += kCacheLine) prefetch_line(matrix + done);
      }
      if (done < list.length_) continue;
      done = 0;
      ++next;
    }
    list.next_ = next;
    list.done_ = done;
  }
}

}  // namespace shoal::cpu
