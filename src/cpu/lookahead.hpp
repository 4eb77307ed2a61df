#pragma once

// Prefetch for tiles that lie in many short stretches, which the hardware cannot follow.

#include <array>
#include <cstddef>
#include <cstdint>

#include "src/cpu/prefetch.hpp"
#include "src/nest.hpp"

namespace shoal::cpu {

/// Cache lines to ask for. Kernels tick once for each line that they move, so that memory delivers
/// a later tile while they work on this one.
struct Lookahead {
  [[gnu::always_inline]] void tick() {
    if (next != end) prefetch_line(base + *next++);
  }

  void finish() {
    while (next != end) tick();
  }

  /// Gives up the later half of the lines.
  Lookahead split() {
    const Lookahead later{base, next + (end - next) / 2, end};
    end = later.next;
    return later;
  }

  std::uintptr_t base = 0;
  const Index* next = nullptr;
  const Index* end = nullptr;
};

/// A kernel's own copy, which stays in registers whatever the kernel stores.
class LocalLookahead : public Lookahead {
 public:
  explicit LocalLookahead(Lookahead& shared) : Lookahead(shared), shared_(shared) {}
  LocalLookahead(const LocalLookahead&) = delete;
  LocalLookahead& operator=(const LocalLookahead&) = delete;
  ~LocalLookahead() { shared_.next = next; }

 private:
  Lookahead& shared_;
};

/// The cache lines that a tile reads.
class Footprint {
 public:
  /// A source smaller than this is probably in cache already, and asking for it only costs time.
  static constexpr Index kWorthwhileBytes = 12 << 20;

  /// Adds those of one track of a box, as far as there is room.
  void add(Index element_size, const Nest& box, int track);

  [[nodiscard]] Lookahead at(const void* tile, Index shift = 0) const {
    return {reinterpret_cast<std::uintptr_t>(tile) + shift, offsets_.data(),
            offsets_.data() + count_};
  }

 private:
  static constexpr Index kMaxLines = 768;

  Index count_ = 0;
  std::array<Index, kMaxLines> offsets_;
};

}  // namespace shoal::cpu
