// LU with the right-hand sides carried along: in lanes for small n, then one system at a time.
// Many right-hand sides go in chunks, each with its own elimination, which bounds the workspace.

#include <algorithm>
#include <array>

#include "solvers/cpu/kernels.hpp"
#include "src/cpu/batch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/solve.cpp"
#include <hwy/foreach_target.h>

#include "solvers/cpu/careful-inl.hpp"
#include "solvers/cpu/lane_elimination-inl.hpp"
#include "src/cpu/stage-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

constexpr int kLaneChunk = 16;

/// Solves a group of n by `cols` augmented matrices in place, and returns the lanes to trust.
template <class T, class Size, class Cols>
HWY_INLINE Mask<T> solve_group(Real<T>* group, Size n, Cols cols, Prefetch& prefetch) {
  const LaneMatrix<T, Cols> a{group, cols};
  LaneValues<T> scales;
  LaneValues<T> weights;
  scale_rows<T>(a, n, scales, weights);
  std::array<Vec<T>, kLaneChunk> given_sizes;
  std::array<Vec<T>, kLaneChunk> scaled_sizes;
  repeat(n, cols, [&](int j) SHOAL_INLINE_LAMBDA {
    auto given = hn::Zero(Tag<T>());
    auto scaled = given;
    repeat(0, n, [&](int i) SHOAL_INLINE_LAMBDA {
      const Pack<T> value = scale(a.get(i, j), scales[i]);
      given = hn::Max(given, magnitude(a.get(i, j)));
      scaled = hn::Max(scaled, magnitude(value));
      a.set(i, j, value);
    });
    given_sizes[j - n] = given;
    scaled_sizes[j - n] = scaled;
  });

  const auto noise = splat<T>(pivot_noise<T>(n));
  Mask<T> trusted = hn::FirstN(Tag<T>(), kLanes<T>);
  repeat(0, n, [&](int k) SHOAL_INLINE_LAMBDA {
    const LanePivot<T> pivot = eliminate<false, T>(a, n, k, k + 1, cols);
    trusted = hn::And(trusted, pivot_is_sound<T>(pivot.size, weights[k], noise));
    prefetch.tick();
  });

  // The diagonal now holds -1 / pivot, so the sums give minus the solution.
  repeat(n, cols, [&](int j) SHOAL_INLINE_LAMBDA {
    std::array<Pack<T>, kMaxLaneSize<T>> negated;
    auto weighted_size = hn::Zero(Tag<T>());
    repeat(0, n, [&](int step) SHOAL_INLINE_LAMBDA {
      const int k = n - 1 - step;
      Pack<T> sum = a.get(k, j);
      // Latest unknown last, so that the next row can start before this one ends.
      repeat(0, n, [&](int known) SHOAL_INLINE_LAMBDA {
        if (known < step) sum = mul_add(a.get(k, n - 1 - known), negated[known], sum);
      });
      negated[step] = mul(sum, a.get(k, k));
      a.set(k, j, negate(negated[step]));
      weighted_size = hn::MulAdd(magnitude(negated[step]), weights[k], weighted_size);
    });
    trusted = hn::And(
        trusted, solution_is_modest<T>(weighted_size, given_sizes[j - n], scaled_sizes[j - n]));
  });
  return trusted;
}

template <class T>
class LaneSolve {
 public:
  LaneSolve(Piece& piece, Arena& arena)
      : piece_(piece),
        a_(piece.operand<const T>(0)),
        n_(static_cast<int>(a_.rows)),
        chunk_(static_cast<int>(std::min<Index>(piece.operand<T>(1).cols, kLaneChunk))),
        groups_(groups_per_block<T>(packs(), piece.count())),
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
  [[nodiscard]] Index packs() const { return Index{n_} * (n_ + chunk_); }

  void solve_chunk(Index first, Index last, Index column, int columns) {
    b_ = piece_.operand<const T>(1).columns(column, columns);
    const Stack<T> x = piece_.operand<T>(2).columns(column, columns);
    matrices_.bind(a_, n_ + columns);
    sides_.bind(b_, n_ + columns);
    solutions_.bind(x, n_ + columns);
    const Index capacity = groups_ * kLanes<T>;
    for (; first < last; first += capacity) {
      const Index count = std::min(capacity, last - first);
      Prefetch prefetch;
      prefetch.aim(0, a_, first + capacity, capacity, groups_ * n_);
      prefetch.aim(1, b_, first + capacity, capacity, groups_ * n_);
      prefetch.aim(2, x, first + capacity, capacity, groups_ * n_);
      matrices_.load(first, count, block_);
      sides_.load(first, count, block_.shifted(n_));
      if (columns == 1) {
        with_size<T>(n_, [&](auto n) SHOAL_INLINE_LAMBDA {
          solve_block(n, plus<1>(n), first, count, prefetch);
        });
      } else {
        solve_block(n_, n_ + columns, first, count, prefetch);
      }
      solutions_.store(first, count, block_.shifted(n_));
    }
  }

  template <class Size, class Cols>
  HWY_NOINLINE void solve_block(Size n, Cols cols, Index first, Index count, Prefetch prefetch) {
    for (Index done = 0; done < count; done += kLanes<T>) {
      Real<T>* const group = block_.group(done / kLanes<T>);
      const Mask<T> trusted = solve_group<T>(group, n, cols, prefetch);
      for_each_untrusted<T>(trusted, count - done,
                            [&](Index lane) { redo(first + done, lane, group); });
    }
  }

  HWY_NOINLINE void redo(Index first, Index lane, Real<T>* group) {
    const Status::Code status = careful_.solve(a_.from(first + lane), b_.from(first + lane));
    piece_.report(first + lane, status);
    if (status != Status::ok) return;
    const LaneMatrix<T> augmented{group, n_ + static_cast<int>(b_.cols)};
    augmented.from_column(n_).set_matrix(lane, careful_.solution());
  }

  Piece& piece_;
  Stack<const T> a_;
  /// The current chunk.
  Stack<const T> b_;
  int n_;
  int chunk_;
  Index groups_;
  LaneBlock<T> block_;
  LaneOperand<const T> matrices_;
  LaneOperand<const T> sides_;
  LaneOperand<T> solutions_;
  CarefulSolver<T> careful_;
};

template <class T>
class TileSolve {
 public:
  TileSolve(Piece& piece, Arena& arena)
      : TileSolve(piece, piece.operand<const T>(0), piece.operand<const T>(1), piece.operand<T>(2),
                  arena) {}

  void run() {
    for (Index first = 0; first < piece_.count(); first += group_) {
      const Index count = std::min(group_, piece_.count() - first);
      const Stack<const T> a = a_.read(first, count);
      const Stack<const T> b = b_.read(first, count);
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
    }
  }

 private:
  TileSolve(Piece& piece, const Stack<const T>& a, const Stack<const T>& b, const Stack<T>& x,
            Arena& arena)
      : piece_(piece),
        chunk_(static_cast<int>(std::min(b.cols, 4 * a.rows))),
        group_(is_interleaved(a) || is_interleaved(b) || is_interleaved(x)
                   ? std::min(staging_group<T>(a.rows * (a.cols + b.cols)), piece.count())
                   : 1),
        a_(a, a.has_contiguous_lines() ? 0 : group_, arena),
        b_(b, b.has_contiguous_lines() ? 0 : group_, arena),
        x_(x, x.has_contiguous_lines() ? 0 : group_, arena),
        careful_(piece, chunk_, arena) {}

  void solve(Index matrix, const Stack<const T>& a, const Stack<const T>& b, const Stack<T>& x) {
    Prefetch prefetch;
    prefetch.aim(0, a_.operand(), matrix + 1, 1, a.rows);
    if (b.cols == b_.operand().cols) {
      prefetch.aim(1, b_.operand(), matrix + 1, 1, a.rows);
      prefetch.aim(2, x_.operand(), matrix, 1, a.rows);
    }
    if (careful_.tile().solve(a, b, prefetch) == Verdict::trusted) {
      careful_.tile().store_solution(x);
      return;
    }
    const Status::Code status = careful_.solve(a, b);
    piece_.report(matrix, status);
    if (status == Status::ok) copy_matrix(careful_.solution(), x);
  }

  Piece& piece_;
  int chunk_;
  Index group_;
  Stage<const T> a_;
  Stage<const T> b_;
  Stage<T> x_;
  CarefulSolver<T> careful_;
};

template <class T>
Plan plan_for(Piece& piece) {
  const Index n = piece.operand<T>(0).rows;
  if (n == 0) return {[](Piece&, Arena) {}};
  if (n <= kMaxLaneSize<T>) return plan_worker<LaneSolve<T>>(piece, kLanes<T>);
  return plan_worker<TileSolve<T>>(piece, 1, n > kMaxPanelSize);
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

}  // namespace shoal::cpu
#endif
