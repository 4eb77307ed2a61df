#include <algorithm>
#include <array>
#include <cstdint>

#include "src/cuda/copy.hpp"
#include "src/cuda/launch.cuh"

namespace shoal::cuda {
namespace {

/// Moves tiles through shared memory, so that both sides are reached in runs.
template <class Element>
struct CopyTiles {
  static constexpr int kThreads = 128;
  static constexpr int kPerThread = 8;
  static constexpr int kTileSize = kThreads * kPerThread;

  Table from;
  Table to;
  Index rows;
  Index cols;
  SmallDivisor height;
  SmallDivisor width;

  [[nodiscard]] constexpr int edges() const { return height.value() + width.value(); }
  /// Odd, so that a column is in different banks.
  [[nodiscard]] constexpr int pitch() const { return width.value() | 1; }
  [[nodiscard]] constexpr Index tiles_across() const {
    return ceil_div<Index>(cols, width.value());
  }
  [[nodiscard]] constexpr Index tiles() const {
    return ceil_div<Index>(rows, height.value()) * tiles_across();
  }
  [[nodiscard]] std::size_t shared_bytes() const {
    return 2 * edges() * sizeof(Index) + height.value() * pitch() * sizeof(Element);
  }

  /// Calls `body(step, place in the tile, address)` for this thread's elements of one side.
  template <class Body>
  __device__ void visit(const Table& side, const Index* offsets, int valid_rows, int valid_cols,
                        const Body& body) const {
#pragma unroll
    for (int step = 0; step < kPerThread; ++step) {
      const auto [slow, fast] = (side.columnwise ? height : width)
                                    .divide(step * kThreads + static_cast<int>(threadIdx.x));
      const int row = side.columnwise ? fast : slow;
      const int col = side.columnwise ? slow : fast;
      if (row >= valid_rows || col >= valid_cols) continue;
      body(step, row * pitch() + col,
           static_cast<Element*>(side.data) + offsets[row] + offsets[height.value() + col]);
    }
  }

  __device__ void operator()() const {
    auto* const from_offsets = shared_memory<Index>();
    Index* const to_offsets = from_offsets + edges();
    auto* const tile = reinterpret_cast<Element*>(to_offsets + edges());
    for (Index number = blockIdx.x; number < tiles(); number += gridDim.x) {
      const Index top = number / tiles_across() * height.value();
      const Index left = number % tiles_across() * width.value();
      for (int i = static_cast<int>(threadIdx.x); i < edges(); i += kThreads) {
        const int col = i - height.value();
        from_offsets[i] = col < 0 ? from.rows(top + i) : from.cols(left + col);
        to_offsets[i] = col < 0 ? to.rows(top + i) : to.cols(left + col);
      }
      __syncthreads();
      const auto valid_rows = static_cast<int>(std::min<Index>(height.value(), rows - top));
      const auto valid_cols = static_cast<int>(std::min<Index>(width.value(), cols - left));
      // All loads are under way before the first is needed.
      std::array<Element, kPerThread> values = {};
      visit(from, from_offsets, valid_rows, valid_cols,
            [&](int step, int, const Element* address) { values[step] = *address; });
      visit(from, from_offsets, valid_rows, valid_cols,
            [&](int step, int place, const Element*) { tile[place] = values[step]; });
      __syncthreads();
      visit(to, to_offsets, valid_rows, valid_cols,
            [&](int, int place, Element* address) { *address = tile[place]; });
      __syncthreads();
    }
  }
};

template <class Element>
void copy_as(const Queue& queue, const Table& from, const Table& to, Index rows, Index cols) {
  using Kernel = CopyTiles<Element>;
  // Square, unless the table is thin or both sides are best walked the same way.
  Index side = kWarpSize;
  if (from.columnwise == to.columnwise) side = from.columnwise ? 4 : 256;
  const Index width = std::min(cols, std::max(side, Kernel::kTileSize / rows));
  const Index height = std::min(rows, Kernel::kTileSize / width);
  const Kernel kernel{from,
                      to,
                      rows,
                      cols,
                      SmallDivisor(static_cast<int>(height)),
                      SmallDivisor(static_cast<int>(width))};
  launch(queue, {looping_blocks(queue, kernel.tiles()), kernel.shared_bytes()}, kernel);
}

}  // namespace

void copy_table(const Queue& queue, const Table& from, const Table& to, Index rows, Index cols,
                std::size_t element_size) {
  const bool aligned =
      (reinterpret_cast<std::uintptr_t>(from.data) | reinterpret_cast<std::uintptr_t>(to.data)) %
          element_size ==
      0;
  auto* copy = copy_as<std::array<std::uint64_t, 2>>;
  if (element_size == 1) copy = copy_as<std::uint8_t>;
  if (element_size == 4) copy = copy_as<std::uint32_t>;
  if (element_size == 8)
    copy = aligned ? copy_as<std::uint64_t> : copy_as<std::array<std::uint32_t, 2>>;
  copy(queue, from, to, rows, cols);
}

}  // namespace shoal::cuda
