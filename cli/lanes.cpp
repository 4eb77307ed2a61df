#include "cli/lanes.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <utility>

#include "cli/signals.hpp"

namespace shoal::cli {

/// One thread's slots, which it fills in turn.
class Lanes::Lane {
 public:
  Lane(Lanes& lanes, int number) : lanes_(lanes), slots_(lanes.slots_[number]) {}

  void take(const Box& block) {
    const Tiling chunks(block, lanes_.chunks_.tile);
    for (std::int64_t i = 0; i < chunks.count(); ++i) {
      if (started_ - finished_ == slots_.size()) finish_oldest();
      std::unique_ptr<Slot>& slot = slots_[started_++ % slots_.size()];
      if (!slot) slot = lanes_.make_slot_(lanes_.chunks_);
      slot->start(chunks[i], tally_);
    }
  }

  const Tally& drain() {
    while (finished_ < started_) finish_oldest();
    return tally_;
  }

 private:
  void finish_oldest() { slots_[finished_++ % slots_.size()]->finish(tally_); }

  Lanes& lanes_;
  std::vector<std::unique_ptr<Slot>>& slots_;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
  Tally tally_;
};

Lanes::Lanes(const Chunks& chunks, MakeSlot make_slot, std::function<Box(std::int64_t)> block,
             std::int64_t count)
    : chunks_(chunks),
      make_slot_(std::move(make_slot)),
      block_(std::move(block)),
      count_(count),
      slots_(chunks.lanes) {
  for (auto& slots : slots_) slots.resize(chunks.slots);
}

void Lanes::work_for(double seconds, Tally& tally) {
  if (finished_ == count_) return;
  const Stopwatch clock;
  std::atomic<std::int64_t> next = finished_;
  std::atomic<bool> has_failed = false;
  std::exception_ptr error;
  const auto run_lane = [&](int number, int lanes) {
    try {
      Lane lane(*this, number);
      while (!has_failed && !stop_was_requested()) {
        const std::int64_t block = next++;
        if (block >= count_) break;
        lane.take(block_(block));
        if (clock.seconds() >= seconds) break;
      }
      const Tally& own = lane.drain();
#pragma omp critical(shoal_lanes)
      {
        tally.findings.merge(own.findings);
        tally.times.add(own.times, 1.0 / lanes);
      }
    } catch (...) {
      if (!has_failed.exchange(true)) error = std::current_exception();
    }
  };
  // A single lane stays outside any parallel region, so that its calls can open their own.
  if (chunks_.lanes == 1) {
    run_lane(0, 1);
  } else {
#pragma omp parallel num_threads(chunks_.lanes)
    run_lane(omp_get_thread_num(), omp_get_num_threads());
  }
  if (error) std::rethrow_exception(error);
  finished_ = std::min(next.load(), count_);
}

}  // namespace shoal::cli
