#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "src/cpu/move.hpp"

namespace shoal::cpu {

/// Room for a tile in the L1 cache, with a line either side into which vectors may reach.
class TileBuffer {
 public:
  static constexpr Index kBytes = 16 << 10;

  TileBuffer() {}  // NOLINT(modernize-use-equals-default): that would zero it
  std::byte* data() { return bytes_.data() + kCacheLine; }

 private:
  alignas(kCacheLine) std::array<std::byte, kBytes + 2 * Index{kCacheLine}> bytes_;
};

/// Takes one thread's packed tiles to an output in any strides. It can stream them: non-temporal
/// stores replace whole cache lines without reading them first, which saves that much traffic.
class TileWriter {
 public:
  /// The start of a cache line at which a run stopped. The next tile usually has the rest.
  struct Tail {
    std::byte* end;
    std::array<std::byte, kCacheLine> line;
  };
  using Kernel = void (*)(const std::byte* from, std::byte* to, Index bytes, Index runs,
                          Index pitch, Tail* tails, Lookahead& ahead);

  /// Whether an output has long runs, and is too large to stay in cache until it is next used.
  static bool should_stream(InstructionSet set, int threads, Index element_size, const Nest& nest,
                            int track);

  TileWriter(InstructionSet set, Index element_size, int track, bool streams);
  TileWriter(const TileWriter&) = delete;
  TileWriter& operator=(const TileWriter&) = delete;
  /// The output is complete only after this.
  ~TileWriter();

  /// Chooses the shape to write, which box() gives if it is new. Returns whether such a tile is
  /// better made in place.
  template <class Box>
  bool prepare(unsigned cuts, const Box& box) {
    plan_ = &plans_.get(cuts, [&] { return plan_for(box()); });
    return plan_->planes == 0 && !plan_->scatter;
  }

  /// Where a tile waits for write().
  std::byte* buffer() { return buffer_.data(); }

  void write(void* to, Lookahead& ahead);
  void write(void* to) {
    Lookahead none;
    write(to, none);
  }

 private:
  /// Streams planes of runs, or scatters, or else is one run.
  struct Plan {
    Index run_bytes = 0;
    Index planes = 0;
    Nest::Axis runs;
    Nest outer;
    std::optional<Move> scatter;
  };

  Plan plan_for(const Nest& box);

  TileBuffer buffer_;
  InstructionSet set_;
  Index size_;
  int track_;
  Kernel stream_;
  PlanPerShape<Plan> plans_;
  const Plan* plan_ = nullptr;
  Index tails_used_ = 0;
  std::array<Tail, TileBuffer::kBytes / kCacheLine> tails_;
};

}  // namespace shoal::cpu
