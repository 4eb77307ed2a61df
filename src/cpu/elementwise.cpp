// An elementwise job, tile by tile. Operands that are packed and of the computed type are used
// where they lie. The others pass through buffers in the L1 cache.

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "src/cpu/elementwise_loops.hpp"
#include "src/cpu/move.hpp"
#include "src/cpu/prefetch.hpp"
#include "src/cpu/shuffle.hpp"

namespace shoal::cpu {
namespace {

using Job = ElementwiseJob;

/// Of a tile's widest operand. A transposition needs more, to use whole cache lines on both sides.
constexpr Index kTileBytes = 2048;
constexpr Index kTransposedTileBytes = 16 << 10;

struct alignas(kCacheLine) Buffer {
  Buffer() {}  // NOLINT(modernize-use-equals-default): that would zero it
  std::array<std::byte, kTransposedTileBytes> bytes;
};

/// What all threads share.
struct Plan {
  const Job& job;
  InstructionSet set;
  ElementwiseLoops loops;
  Tiles tiles;
};

/// Gives each tile of a source, packed and converted.
class Reader {
 public:
  Reader(const Plan& plan, const Source& source, int track, UnaryLoop convert, Index tiles)
      : plan_(plan), source_(source), track_(track), convert_(convert) {
    constexpr Index kTilesWorthATable = 32;
    if (tiles < kTilesWorthATable || source.kind != Source::Kind::memory) return;
    const Nest box = plan.tiles.box();
    shuffles_ =
        !is_packed(box, track) && shuffle_.plan(plan.set, size_of(source.dtype), box, track);
  }

  /// `scratch` is free again afterwards.
  const void* read(const Tile& tile, std::byte* scratch) {
    // A scalar, or a row that is broadcast down a matrix, is gathered once.
    const Index offset = tile.offsets[track_];
    if (latest_ != nullptr && offset == latest_offset_ && tile.cuts == latest_cuts_) return latest_;
    latest_offset_ = offset;
    latest_cuts_ = tile.cuts;
    std::byte* const own = buffer_.bytes.data();
    latest_ = gather(tile, convert_ == nullptr ? own : scratch);
    if (convert_ != nullptr) {
      convert_(latest_, own, tile.count, source_.quantizer);
      latest_ = own;
    }
    return latest_;
  }

 private:
  template <class T>
  void count_out(const Tile& tile, T* to) const {
    const auto sequence = bits_as<Sequence<T>>(source_.value);
    const Index step = plan_.job.nest.axes[0].strides[track_];
    for (Index i = 0; i < tile.count; ++i) to[i] = sequence.at(latest_offset_ + i * step);
  }

  const std::byte* gather(const Tile& tile, std::byte* to) {
    if (source_.kind == Source::Kind::sequence) {
      if (source_.dtype == DType::int64) count_out(tile, reinterpret_cast<std::int64_t*>(to));
      if (source_.dtype == DType::float64) count_out(tile, reinterpret_cast<double*>(to));
      return to;
    }
    const std::size_t size = size_of(source_.dtype);
    const void* const data = source_.kind == Source::Kind::memory ? source_.data : &source_.value;
    const auto* const from =
        static_cast<const std::byte*>(data) + latest_offset_ * static_cast<Index>(size);
    if (shuffles_ && tile.cuts == 0) {
      shuffle_(from, to);
      return to;
    }
    const std::optional<Move>& move = moves_.get(tile.cuts, [&]() -> std::optional<Move> {
      const Nest box = plan_.tiles.box(tile.cuts);
      if (is_packed(box, track_)) return std::nullopt;
      return Move::gather(plan_.set, size, box, track_);
    });
    if (!move) return from;
    (*move)(from, to);
    return to;
  }

  Buffer buffer_;
  Shuffle shuffle_;
  const Plan& plan_;
  const Source& source_;
  int track_;
  UnaryLoop convert_;
  bool shuffles_ = false;
  PlanPerShape<std::optional<Move>> moves_;
  const void* latest_ = nullptr;
  Index latest_offset_ = 0;
  unsigned latest_cuts_ = 0;
};

/// Whether both sources repeat their values, as in an outer product or a fill.
bool mostly_writes(const Nest& nest) {
  const auto repeats = [&](int track) {
    return std::any_of(nest.axes.begin(), nest.axes.begin() + nest.rank,
                       [&](const Nest::Axis& axis) { return axis.strides[track] == 0; });
  };
  return repeats(Job::kA) && repeats(Job::kB);
}

void run_tiles(const Plan& plan, Index first, Index last) {
  const Job& job = plan.job;
  const ElementwiseLoops& loops = plan.loops;
  const std::size_t out_size = size_of(job.out_dtype);
  Reader a(plan, job.a, Job::kA, loops.convert_a, last - first);
  Reader b(plan, job.b, Job::kB, loops.convert_b, last - first);
  Buffer scratch;
  Buffer unscattered;
  PlanPerShape<std::optional<Move>> scatters;
  // Hardware prefetch is slow to follow stores alone. Beside loads, asking only gets in its way.
  const bool prefetches = last - first > 1 && mostly_writes(job.nest);
  plan.tiles.for_each(first, last, [&](const Tile& tile) {
    const std::optional<Move>& scatter = scatters.get(tile.cuts, [&]() -> std::optional<Move> {
      const Nest box = plan.tiles.box(tile.cuts);
      if (is_packed(box, Job::kOut)) return std::nullopt;
      return Move::scatter(plan.set, out_size, box, Job::kOut);
    });
    const void* const left = a.read(tile, scratch.bytes.data());
    const void* const right =
        job.function == Function::first ? left : b.read(tile, scratch.bytes.data());
    void* const out =
        static_cast<std::byte*>(job.out) + tile.offsets[Job::kOut] * static_cast<Index>(out_size);
    void* const packed = scatter ? unscattered.bytes.data() : out;
    for (std::size_t at = 0; prefetches && !scatter && at < tile.count * out_size;
         at += kCacheLine) {
      prefetch_ahead<1>(static_cast<std::byte*>(out) + at);
    }
    void* const unconverted = loops.convert_result != nullptr ? scratch.bytes.data() : packed;
    void* const result = loops.relu != nullptr ? scratch.bytes.data() : unconverted;
    loops.function(left, right, result, tile.count);
    if (loops.relu != nullptr) loops.relu(result, unconverted, tile.count, {});
    if (unconverted != packed)
      loops.convert_result(unconverted, packed, tile.count, job.out_quantizer);
    if (scatter) (*scatter)(packed, out);
  });
}

}  // namespace

void run_on_threads(InstructionSet set, int threads, const ElementwiseJob& job) {
  Plan plan{job, set, loops_for(set, job), Tiles(job.nest)};
  const auto size = static_cast<Index>(std::max(
      {size_of(job.computed), size_of(job.a.dtype), size_of(job.b.dtype), size_of(job.out_dtype)}));
  Index most = kTileBytes / size;
  const bool counts = job.a.kind == Source::Kind::sequence;  // Along one axis at a time.
  if (counts) most = std::min(most, job.nest.axes[0].extent);
  for (const int track : {Job::kA, Job::kB}) {
    if (counts || !plan.tiles.transposes(track)) continue;
    most = kTransposedTileBytes / size;
    plan.tiles.follow(Job::kOut, size <= 4 ? 64 : 32, most);
    plan.tiles.follow(track, 64, most);
  }
  plan.tiles.fill(most);
  share_out(threads, plan.tiles.count(),
            [&](Index first, Index last) { run_tiles(plan, first, last); });
}

void run(const Context& ctx, const ElementwiseJob& job) {
  const auto cost = static_cast<Index>(is_costly(job.function) ? 64 : 2 * size_of(job.computed));
  run_on_threads(ctx.instruction_set(), threads_for(ctx, job.nest.count() * cost), job);
}

}  // namespace shoal::cpu
