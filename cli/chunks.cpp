#include "cli/chunks.hpp"

#include <algorithm>
#include <optional>

#include "distributed/agreement.hpp"
#include "src/npy/array_file.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

// Of all operands of a chunk together. Sizes are doubles, which cannot overflow.
constexpr double kBytesPerThread = 512 << 10;
constexpr double kMostBytes = 64 << 20;
constexpr double kBytesPerRound = 256 << 20;
// Shorter transfers cost more in system calls than in copying.
constexpr Index kShortRun = 8 << 10;
// With this many, rounding to whole chunks leaves the ranks' loads close.
constexpr Index kChunksPerRank = 16;

double bytes_of(const Shape& tile, DType dtype, std::span<const BatchedFile> files) {
  double bytes = 0;
  for (const BatchedFile& file : files) {
    const Index count = file.box_for(whole_box(tile)).extents.count();
    bytes += static_cast<double>(count) * std::max<int>(file.header.type.bytes, size_of(dtype));
  }
  return bytes;
}

/// The batch axis along which a larger tile gives this file longer runs.
std::optional<int> axis_to_grow(const BatchedFile& file, const Shape& tile) {
  const Shape& shape = file.header.shape;
  const int rank = shape.rank() - file.core_rank;
  for (int place = 0; place < rank; ++place) {
    const int own_axis = file.header.fortran_order ? place : rank - 1 - place;
    const int axis = own_axis + tile.rank() - rank;
    if (tile[axis] < shape[own_axis]) return axis;
  }
  return std::nullopt;
}

/// Doubles the tile, each time for the file with the shortest runs.
Shape choose_tile(const Communicator& comm, const Shape& batch, DType dtype,
                  std::span<const BatchedFile> files) {
  // All ranks must cut alike, though their thread counts may differ.
  Index threads = comm.context().threads();
  agree(comm, "chunks", "", [] {}, {&threads, 1});
  const Index most_matrices =
      comm.size() == 1 ? batch.count() : batch.count() / (kChunksPerRank * comm.size());
  Shape tile = batch;
  std::ranges::fill(tile, 1);
  while (tile.count() < most_matrices) {
    std::optional<int> axis;
    Index shortest = INT64_MAX;
    for (const BatchedFile& file : files) {
      const std::optional<int> candidate = axis_to_grow(file, tile);
      const Index run = npy::run_bytes(file.header, file.box_for(whole_box(tile)).extents);
      if (candidate && run > 0 && run < shortest) {
        axis = candidate;
        shortest = run;
      }
    }
    const double bytes = bytes_of(tile, dtype, files);
    const bool wants_more =
        bytes < kBytesPerThread * static_cast<double>(threads) || shortest < kShortRun;
    const bool grows = tile.count() < threads || (wants_more && 2 * bytes <= kMostBytes);
    if (!axis || !grows) break;
    // Growing past a power of two keeps the strides of Fortran order off one set of the cache.
    const Index larger = tile[*axis] % 32 == 16 ? 2 * tile[*axis] + 16 : 2 * tile[*axis];
    tile[*axis] = std::min(larger, batch[*axis]);
  }
  return tile;
}

}  // namespace

Box BatchedFile::box_for(const Box& chunk) const {
  Box box = whole_box(header.shape);
  const int rank = header.shape.rank() - core_rank;
  for (int axis = 0; axis < rank; ++axis) {
    if (header.shape[axis] <= 1) continue;
    const int batch_axis = axis + chunk.extents.rank() - rank;
    box.origin[axis] = chunk.origin[batch_axis];
    box.extents[axis] = chunk.extents[batch_axis];
  }
  return box;
}

Chunks::Chunks(const Communicator& comm, const Shape& batch, DType dtype,
               std::span<const BatchedFile> files)
    : comm_(comm),
      tiling_(whole_box(batch), choose_tile(comm, batch, dtype, files)),
      chunks_per_round_(
          1 + static_cast<Index>(kBytesPerRound / (1 + bytes_of(tiling_.tile(), dtype, files)))) {}

Failures Chunks::for_each(std::string_view op,
                          const std::function<Failures(const Box&)>& work) const {
  const Distribution shares = Distribution::balanced(0, tiling_.count(), comm_.size());
  const int rank = comm_.rank();
  Failures all;
  // Rank 0 has the largest share.
  for (Index done = 0; done < shares.count(0); done += chunks_per_round_) {
    all.merge(agree_on_failures(comm_, op, /*replicated=*/false, [&] {
      Failures own;
      for (Index i = done; i < std::min(done + chunks_per_round_, shares.count(rank)); ++i) {
        own.merge(work(tiling_[shares.first(rank) + i]));
      }
      return own;
    }));
  }
  return all;
}

}  // namespace shoal::cli
