// An elementwise job, tile by tile. Operands that are packed and of the computed type are used
// where they lie. The others pass through buffers in the L1 cache.

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "src/cpu/elementwise_loops.hpp"
#include "src/cpu/prefetch.hpp"
#include "src/cpu/shuffle.hpp"
#include "src/cpu/tile_writer.hpp"

namespace shoal::cpu {
namespace {

using Job = ElementwiseJob;

/// Of a tile's widest operand. Small jobs with rows take half, which halves the cost of a shuffle's
/// table.
constexpr Index kTileBytes = Shuffle::kMaxBytes;
constexpr Index kSmallJobBytes = 512 << 10;
/// How far ahead a source is fetched while the output is streamed.
constexpr Index kLeadBytes = 3 * kTileBytes;
/// Of a row that stays in the L2 cache while others pass through.
constexpr Index kSlabBytes = 256 << 10;

/// What all threads share.
struct Plan {
  const Job& job;
  InstructionSet set;
  ElementwiseLoops loops;
  Tiles tiles;
  bool streams = false;
  /// Whether tiles are boxes across a transposed source, and too scattered for hardware prefetch.
  bool looks_ahead = false;
  /// The track of a source that is fetched while the output is written, or else kOut.
  int leader = Job::kOut;
};

/// Gives each tile of a source, packed and converted.
class Reader {
 public:
  Reader(const Plan& plan, const Source& source, int track, UnaryLoop convert, Index tiles)
      : plan_(plan),
        source_(source),
        size_(static_cast<Index>(size_of(source.dtype))),
        track_(track),
        convert_(convert) {
    constexpr Index kTilesWorthATable = 12;
    if (tiles < kTilesWorthATable || source.kind != Source::Kind::memory) return;
    const Nest box = plan.tiles.box();
    shuffles_ = !is_packed(box, track) && shuffle_.plan(plan.set, size_, box, track);
    if (plan.looks_ahead || plan.leader == track) footprint_.add(size_, box, track);
  }

  /// The lines that will be read soon after this tile.
  [[nodiscard]] Lookahead lookahead(const Tile& tile, const Tile& later) const {
    if (plan_.looks_ahead) return footprint_.at(source_.data, later.offsets[track_] * size_);
    Lookahead ahead = footprint_.at(source_.data, tile.offsets[track_] * size_ + kLeadBytes);
    ahead.end = ahead.next + std::min(ahead.end - ahead.next, tile.count * size_ / kCacheLine + 1);
    return ahead;
  }

  /// `scratch` is free again afterwards.
  const void* read(const Tile& tile, std::byte* scratch, Lookahead& ahead) {
    // A scalar, or a row that is broadcast down a matrix, is gathered once.
    const Index offset = tile.offsets[track_];
    if (latest_ != nullptr && offset == latest_offset_ && tile.cuts == latest_cuts_) return latest_;
    latest_offset_ = offset;
    latest_cuts_ = tile.cuts;
    std::byte* const own = buffer_.data();
    latest_ = gather(tile, convert_ == nullptr ? own : scratch, ahead);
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

  const std::byte* gather(const Tile& tile, std::byte* to, Lookahead& ahead) {
    if (source_.kind == Source::Kind::sequence) {
      if (source_.dtype == DType::int64) count_out(tile, reinterpret_cast<std::int64_t*>(to));
      if (source_.dtype == DType::float64) count_out(tile, reinterpret_cast<double*>(to));
      return to;
    }
    const void* const data = source_.kind == Source::Kind::memory ? source_.data : &source_.value;
    const auto* const from = static_cast<const std::byte*>(data) + latest_offset_ * size_;
    if (shuffles_ && tile.cuts == 0) {
      shuffle_(from, to);
      return to;
    }
    const std::optional<Move>& move = moves_.get(tile.cuts, [&]() -> std::optional<Move> {
      const Nest box = plan_.tiles.box(tile.cuts);
      if (is_packed(box, track_)) return std::nullopt;
      return Move::gather(plan_.set, size_, box, track_);
    });
    if (!move) return from;
    (*move)(from, to, ahead);
    return to;
  }

  TileBuffer buffer_;
  Footprint footprint_;
  Shuffle shuffle_;
  const Plan& plan_;
  const Source& source_;
  Index size_;
  int track_;
  UnaryLoop convert_;
  bool shuffles_ = false;
  PlanPerShape<std::optional<Move>> moves_;
  const void* latest_ = nullptr;
  Index latest_offset_ = 0;
  unsigned latest_cuts_ = 0;
};

bool repeats(const Nest& nest, int track) {
  return std::any_of(nest.axes.begin(), nest.axes.begin() + nest.rank,
                     [&](const Nest::Axis& axis) { return axis.strides[track] == 0; });
}

/// From packed sources to a packed output.
void compute(const Plan& plan, const void* a, const void* b, void* to, Index count, void* scratch) {
  const ElementwiseLoops& loops = plan.loops;
  if (loops.quantized != nullptr) return loops.quantized(a, b, to, count, plan.job);
  void* const unconverted = loops.convert_result != nullptr ? scratch : to;
  void* const result = loops.relu != nullptr ? scratch : unconverted;
  const bool is_idle = plan.job.function == Function::first && result != to;
  if (!is_idle) loops.function(a, b, result, count);
  const void* values = is_idle ? a : result;
  if (loops.relu != nullptr) {
    loops.relu(values, unconverted, count, {});
    values = unconverted;
  }
  if (unconverted != to) loops.convert_result(values, to, count, plan.job.out_quantizer);
}

void run_tiles(const Plan& plan, Index first, Index last) {
  const Job& job = plan.job;
  const ElementwiseLoops& loops = plan.loops;
  const auto out_size = static_cast<Index>(size_of(job.out_dtype));
  Reader a(plan, job.a, Job::kA, loops.convert_a, last - first);
  Reader b(plan, job.b, Job::kB, loops.convert_b, last - first);
  TileBuffer scratch;
  TileWriter writer(plan.set, out_size, Job::kOut, plan.streams);
  // Hardware prefetch is slow to follow stores alone. Beside loads, asking only gets in its way.
  const bool prefetches =
      last - first > 1 && repeats(job.nest, Job::kA) && repeats(job.nest, Job::kB);
  plan.tiles.for_each_and_later(first, last, [&](const Tile& tile, const Tile& later) {
    // The leader is fetched while the output is written, and the others while sources are read.
    Lookahead ahead;
    if (plan.looks_ahead) ahead = (plan.leader == Job::kA ? b : a).lookahead(tile, later);
    const void* const left = a.read(tile, scratch.data(), ahead);
    if (plan.looks_ahead && plan.leader == Job::kOut) {
      ahead.finish();
      ahead = b.lookahead(tile, later);
    }
    const void* const right =
        job.function == Function::first ? left : b.read(tile, scratch.data(), ahead);
    ahead.finish();
    std::byte* const out = static_cast<std::byte*>(job.out) + tile.offsets[Job::kOut] * out_size;
    const bool in_place = writer.prepare(tile.cuts, [&] { return plan.tiles.box(tile.cuts); });
    for (Index at = 0; prefetches && in_place && at < tile.count * out_size; at += kCacheLine) {
      prefetch_ahead<1>(out + at);
    }
    compute(plan, left, right, in_place ? out : writer.buffer(), tile.count, scratch.data());
    if (in_place) return;
    if (plan.leader != Job::kOut) ahead = (plan.leader == Job::kA ? a : b).lookahead(tile, later);
    writer.write(out, ahead);
  });
}

/// Streaming stalls hardware prefetch. That matters if one source has to keep up with the output:
/// with two, or a wider one, reading takes most of the time anyway.
int choose_leader(const Job& job) {
  const bool b_is_whole = job.function != Function::first && !repeats(job.nest, Job::kB);
  if (b_is_whole == !repeats(job.nest, Job::kA)) return Job::kOut;
  const DType dtype = b_is_whole ? job.b.dtype : job.a.dtype;
  if (size_of(dtype) > size_of(job.out_dtype)) return Job::kOut;
  return b_is_whole ? Job::kB : Job::kA;
}

void run_part(InstructionSet set, int threads, const Job& job, bool streams) {
  Plan plan{job, set, loops_for(set, job), Tiles(job.nest), streams};
  const std::size_t computed = plan.loops.quantized != nullptr ? 1 : size_of(job.computed);
  const auto size = static_cast<Index>(
      std::max({computed, size_of(job.a.dtype), size_of(job.b.dtype), size_of(job.out_dtype)}));
  const bool halves = job.nest.rank > 1 && job.nest.count() * size < kSmallJobBytes;
  Index most = kTileBytes / size / (halves ? 2 : 1);
  const bool counts = job.a.kind == Source::Kind::sequence;  // Along one axis at a time.
  if (counts) most = std::min(most, job.nest.axes[0].extent);
  Tiles along = plan.tiles;
  along.fill(most);
  if (!counts && (along.transposes(Job::kA) || along.transposes(Job::kB))) {
    plan.looks_ahead = job.nest.count() * size >= Footprint::kWorthwhileBytes;
    plan.tiles.cross(Job::kOut, {Job::kA, Job::kB}, plan.looks_ahead ? kCacheLine / size : 64, size,
                     TileBuffer::kBytes / size);
    if (plan.streams) plan.leader = along.transposes(Job::kB) ? Job::kA : Job::kB;
  } else {
    plan.tiles.fill(most);
    if (plan.streams) plan.leader = choose_leader(job);
  }
  share_out(threads, plan.tiles.count(),
            [&](Index first, Index last) { run_tiles(plan, first, last); });
}

}  // namespace

void run_on_threads(InstructionSet set, int threads, const ElementwiseJob& job) {
  const auto size = static_cast<Index>(size_of(job.out_dtype));
  // An output that is also a source has been read already, so streaming it would save nothing.
  const bool streams = job.out != job.a.data && job.out != job.b.data &&
                       TileWriter::should_stream(set, threads, size, job.nest, Job::kOut);
  // A long row that is broadcast goes slab by slab, so that it comes from memory only once.
  const Nest::Axis& row = job.nest.axes[0];
  const Index slabs = row.extent * size / kSlabBytes;
  const auto rereads = [&](int track) {
    return row.strides[track] != 0 && repeats(job.nest, track);
  };
  if (row.extent * size < Footprint::kWorthwhileBytes || slabs < Index{4} * threads ||
      !(rereads(Job::kA) || rereads(Job::kB)))
    return run_part(set, threads, job, streams);
  const Index width = kSlabBytes / size;
  share_out(threads, slabs, [&](Index first, Index last) {
    for (Index slab = first; slab < last; ++slab) {
      Job part = job;
      part.nest.origin = job.nest.offsets(slab * width);
      part.nest.axes[0].extent = slab + 1 < slabs ? width : row.extent - slab * width;
      run_part(set, 1, part, streams);
    }
  });
}

void run(const Context& ctx, const ElementwiseJob& job) {
  const auto cost = static_cast<Index>(is_costly(job.function) ? 64 : 2 * size_of(job.computed));
  run_on_threads(ctx.instruction_set(), threads_for(ctx, job.nest.count() * cost), job);
}

}  // namespace shoal::cpu
