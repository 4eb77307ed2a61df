#pragma once

// Times one row of a table.

#include <omp.h>

#include <algorithm>
#include <chrono>
#include <span>
#include <utility>
#include <vector>

#include "benchmarks/check.hpp"
#include "benchmarks/native/native.hpp"
#include "benchmarks/shoal_route.hpp"
#include "benchmarks/table.hpp"

namespace race {

/// Runs `work`, which handles `count` matrices, and keeps the best time so far.
template <class Work>
void time_into(Result& result, std::int64_t count, Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  result.nanoseconds = std::min(result.nanoseconds, time.count() / static_cast<double>(count));
}

/// The peers first run heats on a part of the batch, because the slowest take a hundred times as
/// long as the fastest. Those near the lead then take turns with shoal on all of it.
template <class T>
class Race {
 public:
  Race(shoal::Context& ctx, const Batch<T>& batch, Order order, Contestants<T> peers)
      : ctx_(ctx), batch_(batch), order_(order), peers_(std::move(peers)), status_(batch.count) {}

  Row run(int repeats) {
    Row row{.n = batch_.n};
    for (const Contestant<T>& peer : peers_) {
      row.peers.push_back({peer.name, peer.kind, peer.run ? Outcome::finished : Outcome::absent});
    }
    const std::int64_t share =
        std::max<std::int64_t>(batch_.count / kHeatsPerBatch, ctx_.threads());
    for (int heat = 0; heat < 2; ++heat) {
      run_peers(row, batch_.slice(0, std::min(share, batch_.count)), /*check=*/heat == 0);
    }
    time_into(row.copy, batch_.count, [&] { copy(); });
    eliminate(row);
    for (int repeat = 0; repeat < repeats; ++repeat) {
      time_into(row.copy, batch_.count, [&] { copy(); });
      time_into(row.shoal, batch_.count, [&] { run_shoal(ctx_, batch_, order_, status_.data()); });
      if (repeat == 0 && !is_right(batch_, order_, Kind::ordinary)) {
        row.shoal.outcome = Outcome::wrong;
      }
      run_peers(row, batch_, /*check=*/repeat == 0);
    }
    return row;
  }

 private:
  static constexpr std::int64_t kHeatsPerBatch = 32;
  static constexpr double kQualifyingLag = 1.4;
  /// Above this size shoal calls LAPACK, so the plain loop over it always runs the whole batch.
  static constexpr int kLargestOwnKernel = 256;

  template <class Run>
  void on_threads(const Batch<T>& batch, const Run& run) const {
#pragma omp parallel num_threads(ctx_.threads())
    {
      const std::int64_t thread = omp_get_thread_num();
      const std::int64_t threads = omp_get_num_threads();
      run(batch.slice(batch.count * thread / threads, batch.count * (thread + 1) / threads));
    }
  }

  /// Goes before each contestant, which then finds none of the batch's start in the cache, and
  /// nobody else's answer in the output.
  void copy() const {
    on_threads(batch_, [](const Batch<T>& part) {
      native::stream(std::as_bytes(std::span(part.a, part.count * part.a_size())),
                     std::as_bytes(std::span(part.b, part.count * part.b_size())),
                     std::as_writable_bytes(std::span(part.x, part.count * part.x_size())));
    });
  }

  void run_peers(Row& row, const Batch<T>& batch, bool check) const {
    for (std::size_t i = 0; i < peers_.size(); ++i) {
      Result& result = row.peers[i];
      if (result.outcome != Outcome::finished) continue;
      copy();
      time_into(result, batch.count, [&] { on_threads(batch, peers_[i].run); });
      if (check && !is_right(batch, Order::column, result.kind)) result.outcome = Outcome::wrong;
    }
  }

  /// Those that stay in start afresh, so that their times are for the whole batch.
  void eliminate(Row& row) const {
    const Result* best = row.best_peer();
    if (best == nullptr) return;
    // Heats near the copy's speed are too short to trust, and such peers are cheap to keep.
    const double limit = std::max(kQualifyingLag * best->nanoseconds, 3 * row.copy.nanoseconds);
    const Result* linked = row.n > kLargestOwnKernel ? row.best_peer(Kind::linked_lapack) : nullptr;
    for (Result& peer : row.peers) {
      if (peer.outcome != Outcome::finished) continue;
      if (peer.nanoseconds > limit && &peer != linked) {
        peer.outcome = Outcome::eliminated;
      } else {
        peer.nanoseconds = Result{}.nanoseconds;
      }
    }
  }

  shoal::Context& ctx_;
  Batch<T> batch_;
  Order order_;
  Contestants<T> peers_;
  std::vector<std::int32_t> status_;
};

}  // namespace race
