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
constexpr double kMostBytes = 128 << 20;
constexpr double kBytesPerRound = 256 << 20;
// With less than this for each system call, the calls cost more than the cache saves.
constexpr double kBytesPerCall = 16 << 10;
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

/// The system calls that move a tile's part of this file.
double calls_for(const BatchedFile& file, const Shape& tile) {
  const Shape extents = file.box_for(whole_box(tile)).extents;
  if (extents.count() == 0) return 0;
  const Index calls =
      extents.count() * file.header.type.bytes / npy::run_bytes(file.header, extents);
  return static_cast<double>(calls);
}

/// Doubles the tile, each time for the file that takes most calls. Outputs, being last, win a tie.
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
    double all_calls = 0;
    double most_calls = 1;
    for (const BatchedFile& file : files) {
      const std::optional<int> candidate = axis_to_grow(file, tile);
      const double calls = calls_for(file, tile);
      all_calls += calls;
      if (candidate && calls >= most_calls) {
        axis = candidate;
        most_calls = calls;
      }
    }
    const double bytes = bytes_of(tile, dtype, files);
    const bool wants_more =
        bytes < std::max(kBytesPerThread * static_cast<double>(threads), kBytesPerCall * all_calls);
    const bool grows = tile.count() < threads || (wants_more && 2 * bytes <= kMostBytes);
    if (!axis || !grows) break;
    // Growing past a power of two keeps the strides of Fortran order off one set of the cache.
    const Index larger = tile[*axis] % 32 == 16 ? 2 * tile[*axis] + 16 : 2 * tile[*axis];
    tile[*axis] = std::min(larger, batch[*axis]);
  }
  return tile;
}

/// Cuts along the first long axis, in pieces that use whole cache lines of a Fortran-order input.
Shape choose_slice(Shape tile, int threads, DType dtype, std::span<const BatchedFile> files) {
  const Index per_line = kCacheLine / static_cast<Index>(size_of(dtype));
  const double slices = bytes_of(tile, dtype, files) / (2 * kBytesPerThread * threads);
  auto* const extent = std::ranges::find_if(tile, [](Index each) { return each > 1; });
  if (extent == tile.end() || slices <= 1) return tile;
  const auto thickness = static_cast<Index>(static_cast<double>(*extent) / slices);
  // Kernels run along a long axis, which should still be this one.
  const Index least = std::min<Index>(tile.count() / *extent + 1, 64);
  *extent = std::min(*extent, round_up(std::max(thickness, least), per_line * threads));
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
      slice_(choose_slice(tiling_.tile(), comm.context().threads(), dtype, files)),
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
