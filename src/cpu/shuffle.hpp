#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "shoal/context.hpp"
#include "src/nest.hpp"

namespace shoal::cpu {

/// Packs one track of a box whose rows are too short to copy one by one, such as (n, 1) broadcast
/// to (n, 3). Each vector of the result is one or two loads and shuffles, by a table made in
/// advance.
class Shuffle {
 public:
  static constexpr Index kMaxBytes = 4096;

  struct Table {
    Index vectors;
    /// The bytes of the source that the box spans.
    Index span;
    /// For each vector, the bytes at which its two windows are loaded, and the lanes that it then
    /// takes. Those of the second window are numbered on from the first's.
    std::array<std::array<std::int32_t, 2>, kMaxBytes / 16> starts;
    alignas(64) std::array<std::byte, kMaxBytes> lanes;
  };
  using Kernel = void (*)(const Table& table, const std::byte* from, std::byte* to);

  /// Returns false if the box is too large or too scattered.
  bool plan(InstructionSet set, std::size_t element_size, const Nest& box, int track);

  /// `to` has room for whole cache lines.
  void operator()(const std::byte* from, std::byte* to) const { kernel_(table_, from, to); }

 private:
  Kernel kernel_ = nullptr;
  Table table_;
};

}  // namespace shoal::cpu
