// Takes a batch through LU with its right-hand sides: in lanes for small n, then one system at a
// time. Many right-hand sides go in chunks, each with its own elimination, which bounds the
// workspace.

#include <algorithm>

#include "solvers/cpu/kernels.hpp"
#include "src/cpu/batch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/solve.cpp"
#include <hwy/foreach_target.h>

#include "solvers/cpu/careful-inl.hpp"
#include "solvers/cpu/solve_lanes-inl.hpp"
#include "src/cpu/stage-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

/// Right-hand sides at a time in lanes, so that a group stays in cache.
constexpr Index lane_chunk(Index n) { return std::max<Index>(16, 1024 / n); }

template <class T>
class LaneSolve {
 public:
  LaneSolve(Piece& piece, Arena& arena)
      : piece_(piece),
        a_(piece.listed<const T>(0)),
        n_(static_cast<int>(a_.rows)),
        chunk_(static_cast<int>(std::min<Index>(piece.operand<T>(1).cols, lane_chunk(n_)))),
        groups_(groups_per_block<T>(packs(), piece.count(), a_)),
        block_{arena.take<Real<T>>(groups_ * packs() * Pack<T>::kSize), packs() * Pack<T>::kSize},
        matrices_(a_, arena),
        sides_(piece.operand<const T>(1).columns(0, chunk_), arena),
        solutions_(piece.operand<T>(2).columns(0, chunk_), arena),
        careful_(piece, chunk_, arena) {}

  void run() {
    const Index all_columns = piece_.operand<T>(1).cols;
    // A sweep's matrices stay in cache from one chunk to the next.
    const Index sweep = all_columns > chunk_ ? 8 * groups_ * kLanes<T> : piece_.count();
    for (Index first = 0; first < piece_.count(); first += sweep) {
      Index column = 0;
      do {  // Even with no right-hand sides, a matrix gets its status.
        solve_chunk(first, std::min(first + sweep, piece_.count()), column,
                    static_cast<int>(std::min<Index>(chunk_, all_columns - column)));
        column += chunk_;
      } while (column < all_columns);
    }
  }

 private:
  [[nodiscard]] Index packs() const { return SolveGroup<T, int, int>::packs(n_, n_ + chunk_); }

  void solve_chunk(Index first, Index last, Index column, int columns) {
    b_ = piece_.listed<const T>(1).columns(column, columns);
    const Listed<T> x = piece_.listed<T>(2).columns(column, columns);
    const int pitch = solve_pitch(n_ + columns);
    const bool streaming = is_streamed<T>(n_);
    matrices_.bind(a_, pitch, streaming);
    sides_.bind(b_, pitch, streaming);
    solutions_.bind(x, pitch, streaming);
    const Index capacity = groups_ * kLanes<T>;
    Prefetch prefetch;
    prefetch.add(a_, capacity, groups_ * n_);
    prefetch.add(b_, capacity, groups_ * n_);
    prefetch.add(x, capacity, groups_ * n_);
    for (; first < last; first += capacity) {
      const Index count = std::min(capacity, last - first);
      prefetch.start_at(first + capacity);
      matrices_.load(a_.from(first), count, block_);
      sides_.load(b_.from(first), count, block_.shifted(n_));
      if (columns == 1) {
        with_size<T>(n_, [&](auto n) SHOAL_INLINE_LAMBDA {
          solve_block(n, plus<1>(n), first, count, prefetch);
        });
      } else {
        solve_block(n_, n_ + columns, first, count, prefetch);
      }
      solutions_.store(x.from(first), count, block_.shifted(n_));
    }
  }

  template <class Size, class Cols>
  HWY_NOINLINE void solve_block(Size n, Cols cols, Index first, Index count, Prefetch& prefetch) {
    eliminate_block<T>(
        block_, count, n, prefetch,
        [&](Real<T>* data) SHOAL_INLINE_LAMBDA { return SolveGroup<T, Size, Cols>(data, n, cols); },
        [&](Index matrix) { redo(first, matrix); });
  }

  HWY_NOINLINE void redo(Index first, Index matrix) {
    const Status::Code status = careful_.solve(a_.from(first + matrix), b_.from(first + matrix));
    piece_.report(first + matrix, status);
    if (status != Status::ok) return;
    block_.shifted(n_).set_matrix(matrix, solve_pitch(n_ + static_cast<int>(b_.cols)),
                                  careful_.solution());
  }

  Piece& piece_;
  Listed<const T> a_;
  /// The current chunk.
  Listed<const T> b_;
  int n_;
  int chunk_;
  Index groups_;
  LaneBlock<T> block_;
  LaneOperand<T> matrices_;
  LaneOperand<T> sides_;
  LaneOperand<T> solutions_;
  CarefulSolver<T> careful_;
};

template <class T>
class TileSolve {
 public:
  TileSolve(Piece& piece, Arena& arena)
      : TileSolve(piece, piece.listed<const T>(0), piece.listed<const T>(1), piece.listed<T>(2),
                  arena) {}

  void run() {
    for (Index first = 0; first < piece_.count(); first += group_) {
      const Index count = std::min(group_, piece_.count() - first);
      const Stack<const T> a = a_.read(first, count);
      const Stack<const T> b = b_.read(first, count);
      prefetch_.start_at(first + group_);
      for (Index i = 0; i < count; ++i) {
        Index column = 0;
        do {
          const Index columns = std::min<Index>(chunk_, b.cols - column);
          solve(first + i, a.from(i), b.from(i).columns(column, columns),
                x_.place(first).from(i).columns(column, columns));
          column += chunk_;
        } while (column < b.cols);
      }
      x_.write(first, count);
      if (first == 0) start_prefetching();
    }
  }

 private:
  TileSolve(Piece& piece, const Listed<const T>& a, const Listed<const T>& b, const Listed<T>& x,
            Arena& arena)
      : piece_(piece),
        chunk_(static_cast<int>(std::min(b.cols, 4 * a.rows))),
        group_(is_interleaved(a) || is_interleaved(b) || is_interleaved(x)
                   ? std::min(staging_group<T>(a.rows * (a.cols + 2 * b.cols)), piece.count())
                   : 1),
        a_(a, a.has_contiguous_lines() ? 0 : group_, arena),
        b_(b, b.has_contiguous_lines() ? 0 : group_, arena),
        x_(x, x.has_contiguous_lines() ? 0 : group_, arena),
        careful_(piece, chunk_, arena) {}

  /// The first group has shown how often the kernel ticks.
  void start_prefetching() {
    const Index ticks = prefetch_.ticks();
    prefetch_.add(a_.to_prefetch(), group_, ticks);
    prefetch_.add(b_.to_prefetch(), group_, ticks);
    prefetch_.add(x_.to_prefetch(), group_, ticks, -group_);
  }

  void solve(Index matrix, const Stack<const T>& a, const Stack<const T>& b, const Stack<T>& x) {
    const Verdict verdict = careful_.tile().solve(a, b, prefetch_);
    if (verdict == Verdict::trusted || (verdict == Verdict::doubtful && careful_.confirms(a))) {
      careful_.tile().store_solution(x);
      return;
    }
    const Status::Code status = careful_.solve(a, b);
    piece_.report(matrix, status);
    if (status == Status::ok) copy_stack(careful_.solution(), x, 1);
  }

  Piece& piece_;
  int chunk_;
  Index group_;
  Stage<const T> a_;
  Stage<const T> b_;
  Stage<T> x_;
  CarefulSolver<T> careful_;
  Prefetch prefetch_;
};

template <class T>
Plan plan_for(Piece& piece) {
  const Index n = piece.operand<T>(0).rows;
  if (n == 0) return {[](Piece&, Arena) {}};
  // Lanes lose their lead on larger systems when they must eliminate again for each chunk.
  const bool one_chunk = piece.operand<T>(1).cols <= lane_chunk(n);
  if (n <= (one_chunk ? kMaxLaneSize : kMaxLaneSize / 2))
    return plan_worker<LaneSolve<T>>(piece, kLanes<T>);
  return plan_worker<TileSolve<T>>(piece, 1, n > kMaxOwnFactor);
}

Plan plan_solve(Piece& piece) {
  return with_floating_type(piece.call().geometry.dtype,
                            [&]<class T>(T) HWY_ATTR { return plan_for<T>(piece); });
}

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(plan_solve);

Kernel solve_kernel() { return batch_kernel<HWY_DISPATCH_TABLE(plan_solve)>(); }

Planner solve_planner(InstructionSet set) {
  return HWY_DISPATCH_TABLE(plan_solve)[dispatch_index(set)];
}

}  // namespace shoal::cpu
#endif
