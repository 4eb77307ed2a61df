#include "cli/chunks.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "src/cpu/blas.hpp"
#include "src/fail.hpp"
#include "src/npy/array_file.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

// Of all operands of a chunk together. Sizes are doubles, which cannot overflow.
constexpr double kBytesPerThread = 512 << 10;
constexpr double kBytesOnGpu = 32 << 20;
constexpr double kMostBytes = 128 << 20;
// With less than this for each system call, the calls cost more than the cache saves.
constexpr double kBytesPerCall = 16 << 10;
// With this many, rounding to whole chunks leaves the loads close.
constexpr Index kChunksPerRank = 16;
constexpr Index kChunksPerLane = 4;
// So many threads read from the page cache about as fast as a GPU's link carries.
constexpr int kMostLanesOnGpu = 4;

/// Sizes the chunks for one way of sharing a rank's threads.
class Planner {
 public:
  Planner(const Workload& workload, const ContextOptions& rank, int lanes, int slots, double memory)
      : workload_(workload),
        chunks_{workload.seed, workload.seed, lanes, slots, rank},
        is_gpu_(rank.device.kind != DeviceKind::cpu),
        budget_(memory / (lanes * slots)),
        host_({.threads = rank.threads / lanes, .instruction_set = rank.instruction_set}) {
    chunks_.context.threads = host_.threads();
    shrink_whole_axes();
    // A kernel with much scratch takes many matrices at once, and a chunk must have them.
    const double scratch =
        workload.workspace && !is_gpu_ ? workload.workspace(host_, chunks_.tile) : 0;
    usual_bytes_ = is_gpu_ ? kBytesOnGpu : std::max(kBytesPerThread * host_.threads(), scratch);
  }

  [[nodiscard]] double need() const { return memory_for(chunks_.tile); }
  [[nodiscard]] bool fits() const { return need() <= budget_; }
  [[nodiscard]] Index count() const {
    return Tiling(whole_box(workload_.space), chunks_.tile).count();
  }

  Chunks finish(int ranks) && {
    const Index least_count = (ranks > 1 ? kChunksPerRank * ranks : 1) *
                              (chunks_.lanes > 1 ? kChunksPerLane * chunks_.lanes : 1);
    for (const Index first_count = count(); count() > least_count;) {
      const bool has_idle_threads = !is_gpu_ && first_count < count() * host_.threads();
      const std::optional<Shape> larger = grown(has_idle_threads);
      if (!larger || memory_for(*larger) > budget_) break;
      chunks_.tile = *larger;
    }
    chunks_.slice = is_gpu_ ? chunks_.tile : slice_of(chunks_.tile);
    return chunks_;
  }

 private:
  template <class Weight>
  [[nodiscard]] double total(const Shape& tile, const Weight& bytes_per_element) const {
    double bytes = 0;
    for (const Operand& operand : workload_.operands) {
      bytes += static_cast<double>(operand.shape_for(tile).count()) * bytes_per_element(operand);
    }
    return bytes;
  }

  [[nodiscard]] double memory_for(const Shape& tile) const {
    const double held = total(tile, [](const Operand& operand) { return operand.held_bytes; });
    return held + (workload_.workspace && !is_gpu_ ? workload_.workspace(host_, tile) : 0);
  }

  void shrink_whole_axes() {
    Shape& tile = chunks_.tile;
    while (!fits()) {
      std::optional<int> longest;
      for (int axis = 0; axis < tile.rank(); ++axis) {
        const bool can_shrink = workload_.rules[axis] == AxisRule::whole && tile[axis] > 1;
        if (can_shrink && (!longest || tile[axis] > tile[*longest])) longest = axis;
      }
      if (!longest) return;
      tile[*longest] = ceil_div(tile[*longest], 2);
    }
  }

  /// The free axis along which a larger tile gives this file longer runs, or fewer of them.
  [[nodiscard]] std::optional<int> axis_to_grow(const Operand& operand) const {
    std::optional<int> fastest;
    for (int axis = 0; axis < operand.axes.size(); ++axis) {
      const bool can_grow =
          workload_.rules[axis] == AxisRule::free && chunks_.tile[axis] < workload_.space[axis];
      if (!can_grow || !operand.axes[axis]) continue;
      if (!fastest ||
          (operand.axes[axis] < operand.axes[*fastest]) == operand.header.fortran_order) {
        fastest = axis;
      }
    }
    return fastest;
  }

  /// The system calls that move a tile's part of this file.
  [[nodiscard]] double calls_for(const Operand& operand) const {
    const Shape extents = operand.shape_for(chunks_.tile);
    if (extents.count() == 0) return 0;
    const Index calls =
        extents.count() * operand.header.type.bytes / npy::run_bytes(operand.header, extents);
    return static_cast<double>(calls);
  }

  /// The tile doubled for the file that takes most calls, if that is worthwhile. Outputs, being
  /// last, win a tie.
  [[nodiscard]] std::optional<Shape> grown(bool has_idle_threads) const {
    std::optional<int> axis;
    double all_calls = 0;
    double most_calls = 1;
    for (const Operand& operand : workload_.operands) {
      const std::optional<int> candidate = axis_to_grow(operand);
      const double calls = calls_for(operand);
      all_calls += calls;
      if (candidate && calls >= most_calls) {
        axis = candidate;
        most_calls = calls;
      }
    }
    if (!axis) return std::nullopt;
    Shape tile = chunks_.tile;
    // Growing past a power of two keeps the strides of Fortran order off one set of the cache.
    const Index larger = tile[*axis] % 32 == 16 ? 2 * tile[*axis] + 16 : 2 * tile[*axis];
    tile[*axis] = std::min(larger, workload_.space[*axis]);
    const double own_bytes = unshared_bytes();
    const double wanted = std::max(usual_bytes_, kBytesPerCall * all_calls);
    if (has_idle_threads || (own_bytes < wanted && 2 * own_bytes <= kMostBytes)) return tile;
    return std::nullopt;
  }

  /// Cuts along the first long axis, in pieces that use whole cache lines of a Fortran-order input.
  [[nodiscard]] Shape slice_of(Shape tile) const {
    const Index per_line =
        kCacheLine / std::min(workload_.operands[0].header.type.bytes, kCacheLine);
    const double slices = unshared_bytes() / (2 * usual_bytes_);
    Index others = 1;
    std::optional<int> first;
    for (int axis = 0; axis < tile.rank(); ++axis) {
      if (workload_.rules[axis] == AxisRule::fixed) return tile;
      if (workload_.rules[axis] != AxisRule::free || tile[axis] == 1) continue;
      others *= first ? tile[axis] : 1;
      first = first.value_or(axis);
    }
    if (!first || slices <= 1) return tile;
    const auto thickness = static_cast<Index>(static_cast<double>(tile[*first]) / slices);
    // Kernels run along a long axis, which should still be this one.
    const Index least = std::min<Index>(others + 1, 64);
    tile[*first] =
        std::min(tile[*first], round_up(std::max(thickness, least), per_line * host_.threads()));
    return tile;
  }

  /// Without the operands that are the same for every chunk, which are read only once.
  [[nodiscard]] double unshared_bytes() const {
    return total(chunks_.tile, [&](const Operand& operand) {
      const bool is_shared = operand.shape_for(workload_.seed) == operand.header.shape;
      return is_shared ? 0 : operand.header.type.bytes;
    });
  }

  const Workload& workload_;
  Chunks chunks_;
  bool is_gpu_;
  /// For one slot.
  double budget_;
  Context host_;
  /// What a chunk should have.
  double usual_bytes_ = 0;
};

}  // namespace

Workload Workload::of(const Shape& space, std::vector<Operand> operands) {
  Workload workload{space, {}, {}, std::move(operands)};
  for (int axis = 0; axis < space.rank(); ++axis) {
    workload.rules.push_back(AxisRule::free);
    workload.seed.push_back(1);
  }
  return workload;
}

Chunks plan_chunks(const Workload& workload, const ContextOptions& rank, int ranks,
                   std::optional<Index> memory) {
  constexpr Index kLeastDefault = 256 << 20;
  constexpr Index kDefaultPerThread = 64 << 20;
  const auto bytes = static_cast<double>(
      memory.value_or(std::max(kLeastDefault, kDefaultPerThread * rank.threads)));
  const bool is_gpu = rank.device.kind != DeviceKind::cpu;
  int lanes = cpu::blas_allows_concurrent_calls() ? rank.threads : 1;
  if (is_gpu) lanes = std::min(rank.threads, kMostLanesOnGpu);
  // While a GPU works on one of a lane's chunks, the lane writes and reads the other.
  const int slots = is_gpu ? 2 : 1;

  if (Planner wide(workload, rank, lanes, slots, bytes);
      wide.fits() && wide.count() / ranks >= kChunksPerLane * lanes) {
    return std::move(wide).finish(ranks);
  }
  // Few chunks, or large ones: all threads work on one at a time.
  const double least = Planner(workload, rank, 1, 1, 0).need();
  if (memory && least > bytes) {
    fail("chunks", "--memory is {} bytes, but the smallest piece of this work needs {}K", *memory,
         std::ceil(least / 1024));
  }
  // Operands that every chunk needs whole must not squeeze the rest down to single rows.
  return Planner(workload, rank, 1, 1, memory ? bytes : std::max(bytes, least + bytes / 2))
      .finish(ranks);
}

}  // namespace shoal::cli
