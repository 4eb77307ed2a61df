#pragma once

// A rank's threads, each taking chunks through reading, computing and writing by itself. So one's
// IO overlaps the others' arithmetic, and a chunk stays in the cache of one core.

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "cli/chunks.hpp"
#include "cli/tally.hpp"

namespace shoal::cli {

/// The buffers for one chunk. A slot takes one after another, on one thread at a time.
class Slot {
 public:
  virtual ~Slot() = default;
  /// Does all that can be done without waiting for a device.
  virtual void start(const Box& chunk, Tally& tally) = 0;
  /// When this returns, the chunk's results have been written.
  virtual void finish(Tally& /*tally*/) {}
};

using MakeSlot = std::function<std::unique_ptr<Slot>(const Chunks&)>;

class Lanes {
 public:
  /// `block(i)` is the ith of this rank's `count` blocks. Each is cut into one or more chunks.
  Lanes(const Chunks& chunks, MakeSlot make_slot, std::function<Box(std::int64_t)> block,
        std::int64_t count);

  /// Works for about so long, but on at least one block, unless a stop is requested. The tally's
  /// times are means over the lanes.
  void work_for(double seconds, Tally& tally);

  /// The first so many blocks are written, and no other has been started.
  [[nodiscard]] std::int64_t finished() const { return finished_; }

 private:
  class Lane;

  Chunks chunks_;
  MakeSlot make_slot_;
  std::function<Box(std::int64_t)> block_;
  std::int64_t count_;
  std::int64_t finished_ = 0;
  /// By lane. Each is made by the thread that first needs it, and so near that thread's core.
  std::vector<std::vector<std::unique_ptr<Slot>>> slots_;
};

}  // namespace shoal::cli
