// A reduction, tile by tile. Unless each result has long runs of values, they are seen as rows,
// with a lane of accumulators for each column. Where there are few columns, several rows lie side
// by side as one.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "src/cpu/reduce_loops.hpp"
#include "src/cpu/tile_writer.hpp"

namespace shoal::cpu {
namespace {

using Job = ReductionJob;

/// What threads share out, where values are read in place.
constexpr Index kTileBytes = 256 << 10;
constexpr Index kGatherBytes = 16 << 10;
/// Enough lanes to fill several vectors.
constexpr Index kLaneBytes = 256;
/// A contiguous stretch this long pays for folding its lanes afterwards.
constexpr Index kLongRunBytes = 2048;
constexpr Index kFewRows = 32;

constexpr Index kShortBytes = 512;

/// How a job is cut. Each tile of `columns` meets each tile of `rows`.
struct Plan {
  Plan(const Context& ctx, const Job& of)
      : job(of),
        set(ctx.instruction_set()),
        loops(loops_for(set, of)),
        columns(of.kept),
        rows(of.reduced) {
    const Nest::Axis& reduced = job.reduced.axes[0];
    const Index bytes = job.reduced.count() * loops.input_size;
    // Sums that keep their rounding errors are slow to fold, so longer runs of them are transposed.
    const bool is_short =
        loops.parts > 1 && bytes < kShortBytes && job.kept.count() >= loops.shortest_run;
    has_runs = reduced.strides[Job::kIn] == 1 && reduced.extent >= loops.shortest_run && !is_short;
    if (has_runs) {
      cut_runs(job.kept.axes[0], reduced, loops.input_size);
    } else {
      cut_rows(job.kept.axes[0], reduced, loops.input_size);
    }
    if (job.reduced.count() > 0) row_tiles = rows.count();
    has_few_rows =
        !has_runs && row_tiles == 1 && abreast == 1 && (gathers || job.reduced.count() <= kFewRows);
  }

  /// These take the densest axis of each kind, and the size of a value.
  void cut_runs(const Nest::Axis& kept, const Nest::Axis& reduced, Index size) {
    const Index most = kTileBytes / size;
    columns.fill(
        std::clamp<Index>(most / reduced.extent, 1, std::min(kept.extent, ReduceLoops::kMaxLanes)));
    if (job.reduced.count() > 0) rows.fill(std::min(reduced.extent, most));
  }

  void cut_rows(const Nest::Axis& kept, const Nest::Axis& reduced, Index size) {
    constexpr Index kNarrow = 128;  // Keeps the accumulators and the results in the L1 cache.
    const Index terms = job.reduced.count();
    const Index run = kept.strides[Job::kIn] == 1 ? kept.extent : 1;
    // Across several axes, a tile may get only half of the columns that it asks for.
    const bool is_odd =
        kept.extent < loops.shortest_run && !std::has_single_bit<std::size_t>(kept.extent);
    const Index least = loops.shortest_run * (is_odd ? 2 : 1);
    const bool all_fit = terms * size * least <= kGatherBytes;
    // Otherwise a gather would read scattered pieces, with no prefetch.
    const Index long_run = all_fit ? kLongRunBytes : kLongRunBytes / 4;
    const bool rows_adjoin =
        reduced.strides[Job::kIn] == run && run * reduced.extent * size >= long_run;
    gathers = job.reads_states || !(rows_adjoin || run * size >= kLaneBytes / 2);
    const bool takes_all = gathers && all_fit && job.kept.count() >= loops.shortest_run;
    if (takes_all) {
      // In small tiles, the prefetch pauses only briefly.
      constexpr Index kSmallTileBytes = 6 << 10;
      const auto fitting = static_cast<Index>(
          std::bit_floor<std::size_t>(kSmallTileBytes / std::max<Index>(terms * size, 1)));
      columns.fill(std::clamp(fitting, least, 2 * kNarrow));
    } else if (gathers) {
      // Few columns leave room for long rows, which a transposition reads in whole cache lines.
      columns.fill(kNarrow / 2);
    } else {
      columns.fill(std::min(run, terms <= kFewRows ? kNarrow * 8 / size : ReduceLoops::kMaxLanes));
    }
    if (terms == 0) return;
    const Index width = columns.box().count();
    const Index row_bytes = width * size;
    rows.fill(gathers ? kGatherBytes / row_bytes
                      : std::min(reduced.extent, kTileBytes / row_bytes));
    if (takes_all || !(gathers || rows_adjoin) || terms * row_bytes < long_run ||
        row_bytes >= 2 * kLaneBytes)
      return;
    // A multiple of the vector width, whatever the number of columns.
    const Index wanted =
        std::max(kLaneBytes / row_bytes, kCacheLine / std::gcd(row_bytes, Index{kCacheLine}));
    abreast =
        static_cast<Index>(std::min(std::bit_floor<std::size_t>(ReduceLoops::kMaxLanes / width),
                                    std::bit_ceil<std::size_t>(wanted)));
  }

  const Job& job;
  InstructionSet set;
  ReduceLoops loops;
  Tiles columns;
  Tiles rows;
  Index row_tiles = 0;
  /// Whether each result has long contiguous runs of values, which then need no rows.
  bool has_runs = false;
  /// Whether all rows are one tile, over which the states stay in registers.
  bool has_few_rows = false;
  /// Whether values are first copied to packed rows.
  bool gathers = false;
  /// The rows that lie side by side: a power of two.
  Index abreast = 1;
};

/// One thread's accumulators.
class Worker {
 public:
  explicit Worker(const Plan& plan, bool streams = false)
      : writer_(plan.set, plan.job.writes_states ? plan.loops.part_size : plan.loops.result_size,
                Job::kOut, streams),
        plan_(plan),
        job_(plan.job),
        loops_(plan.loops) {}

  /// Leaves the states of a tile of columns, over tiles [first, last) of the rows.
  void accumulate(const Tile& columns, Index first, Index last) {
    if (plan_.has_few_rows && columns.count >= loops_.shortest_run && first < last) {
      return accumulate_few(columns);
    }
    const Index lanes = columns.count * plan_.abreast;
    loops_.reset(states_.data(), lanes);
    plan_.rows.for_each(first, last, [&](const Tile& rows) {
      const std::byte* values =
          input(columns.offsets[Job::kIn] + rows.offsets[Job::kIn], loops_.input_size);
      if (plan_.has_runs) {
        // The end of a run that was cut may be too short, and is then read as rows of one value.
        const bool is_long = rows.count >= loops_.shortest_run;
        if (is_long)
          loops_.add_runs(states_.data(), lanes, values, rows.count,
                          job_.kept.axes[0].strides[Job::kIn]);
        if (!is_long) loops_.add_rows(states_.data(), 1, values, rows.count, 1);
        return;
      }
      Index stride = job_.reduced.axes[0].strides[Job::kIn];
      if (plan_.gathers) {
        gather(columns, rows.cuts, loops_.input_size)(values, buffer_.data());
        values = buffer_.data();
        stride = columns.count;
      }
      const Index whole = rows.count / plan_.abreast;
      const Index rest = rows.count - whole * plan_.abreast;
      loops_.add_rows(states_.data(), lanes, values, whole, stride * plan_.abreast);
      if (rest > 0)
        loops_.add_rows(states_.data(), rest * columns.count,
                        values + whole * lanes * loops_.input_size, 1, 0);
    });
    for (Index half = lanes / 2; half >= columns.count; half /= 2) {
      loops_.merge(states_.data(), states_.data() + half * loops_.part_size, half);
    }
  }

  void load_states(const Tile& columns) {
    for (int i = 0; i < loops_.parts; ++i) {
      gather(columns, 0, loops_.part_size)(
          input(columns.offsets[Job::kIn] + i * job_.part_stride, loops_.part_size), part(i));
    }
  }

  void merge(const Worker& other, const Tile& columns) {
    loops_.merge(states_.data(), other.states_.data(), columns.count);
  }

  void write(const Tile& columns) {
    const bool in_place =
        writer_.prepare(columns.cuts, [&] { return plan_.columns.box(columns.cuts); });
    for (int i = 0; job_.writes_states && i < loops_.parts; ++i) {
      std::memcpy(writer_.buffer(), part(i), columns.count * loops_.part_size);
      writer_.write(output(columns.offsets[Job::kOut] + i * job_.part_stride, loops_.part_size));
    }
    if (job_.writes_states) return;
    std::byte* const out = output(columns.offsets[Job::kOut], loops_.result_size);
    for (Index at = 0; in_place && at < columns.count * loops_.result_size; at += kCacheLine)
      prefetch_ahead<1>(out + at);
    loops_.finish(states_.data(), in_place ? out : writer_.buffer(), columns.count, job_.divisor);
    if (!in_place) writer_.write(out);
  }

 private:
  void accumulate_few(const Tile& columns) {
    const std::byte* const values =
        input(columns.offsets[Job::kIn] + job_.reduced.origin[Job::kIn], loops_.input_size);
    const Index rows = job_.reduced.count();
    if (!plan_.gathers) {
      return loops_.start_rows(states_.data(), columns.count, values, rows,
                               job_.reduced.axes[0].strides[Job::kIn], kStreamDistance / 2);
    }
    gather(columns, 0, loops_.input_size)(values, buffer_.data());
    // Short rows usually lie end to end, so a tile of them is a stretch as long as its copy.
    const auto ahead = static_cast<Index>(
        reinterpret_cast<std::uintptr_t>(values) + rows * columns.count * loops_.input_size +
        2 * kStreamDistance - reinterpret_cast<std::uintptr_t>(buffer_.data()));
    loops_.start_rows(states_.data(), columns.count, buffer_.data(), rows, columns.count, ahead);
  }

  [[nodiscard]] std::byte* output(Index offset, Index size) const {
    return static_cast<std::byte*>(job_.out) + offset * size;
  }

  [[nodiscard]] const std::byte* input(Index offset, Index size) const {
    return static_cast<const std::byte*>(job_.in) + offset * size;
  }

  std::byte* part(int i) { return states_.data() + i * ReduceLoops::kPitch * loops_.part_size; }

  const Move& gather(const Tile& columns, unsigned row_cuts, Index size) {
    return gathers_.get(columns.cuts << Nest::kMaxAxes | row_cuts, [&] {
      Nest box = plan_.columns.box(columns.cuts);
      const Nest rows = plan_.rows.box(row_cuts);
      for (int axis = 0; axis < rows.rank; ++axis) box.add(rows.axes[axis]);
      return Move::gather(plan_.set, size, box, Job::kIn);
    });
  }

  alignas(kCacheLine) std::array<std::byte, ReduceLoops::kStateBytes> states_;
  alignas(kCacheLine) std::array<std::byte, kGatherBytes> buffer_;
  TileWriter writer_;
  const Plan& plan_;
  const Job& job_;
  const ReduceLoops& loops_;
  PlanPerShape<Move> gathers_;
};

/// For few results: threads share the rows, and their states are merged in order.
void reduce_together(const Plan& plan, const Tile& columns, int threads) {
  Worker total(plan);
  total.accumulate(columns, 0, 0);
#pragma omp parallel for ordered num_threads(threads) schedule(static, 1)
  for (int thread = 0; thread < threads; ++thread) {
    const MaskedTraps masked;
    Worker own(plan);
    own.accumulate(columns, plan.row_tiles * thread / threads,
                   plan.row_tiles * (thread + 1) / threads);
#pragma omp ordered
    total.merge(own, columns);
  }
  const MaskedTraps masked;
  total.write(columns);
}

}  // namespace

void run(const Context& ctx, const ReductionJob& job) {
  const Plan plan(ctx, job);
  const Index column_tiles = plan.columns.count();
  const Index bytes = job.kept.count() * job.reduced.count() * plan.loops.input_size;
  const int threads = threads_for(ctx, bytes);
  const int per_tile = threads_for(ctx, bytes / column_tiles);
  if (column_tiles < Index{8} * threads && per_tile > 1 &&
      per_tile >= std::min<Index>(threads, column_tiles)) {
    plan.columns.for_each(0, column_tiles,
                          [&](const Tile& columns) { reduce_together(plan, columns, per_tile); });
    return;
  }
  const bool streams =
      !job.reads_states && !job.writes_states &&
      TileWriter::should_stream(plan.set, threads, plan.loops.result_size, job.kept, Job::kOut);
  share_out(threads, column_tiles, [&](Index first, Index last) {
    Worker worker(plan, streams);
    plan.columns.for_each(first, last, [&](const Tile& columns) {
      if (job.reads_states) {
        worker.load_states(columns);
      } else {
        worker.accumulate(columns, 0, plan.row_tiles);
      }
      worker.write(columns);
    });
  });
}

}  // namespace shoal::cpu
