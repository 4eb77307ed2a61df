// Takes a batch through lu_solve or cholesky_solve: in lanes for small n, then one system at a
// time. Right-hand sides go in chunks, which bounds the workspace.

#include <algorithm>
#include <array>
#include <cstdint>

#include "solvers/cpu/careful_factor.hpp"
#include "solvers/cpu/factor_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/substitution.cpp"
#include <hwy/foreach_target.h>

#include "solvers/cpu/solve_lanes-inl.hpp"
#include "solvers/cpu/substitution_lanes-inl.hpp"
#include "src/cpu/stage-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

template <class T>
FactorOperands<T> chunk_of(FactorOperands<T> operands, Index first, Index most) {
  const Index count = std::min(most, operands.b.cols - first);
  operands.b = operands.b.columns(first, count);
  operands.x = operands.x.columns(first, count);
  return operands;
}

/// Lanes take all right-hand sides at once, and at most this many.
constexpr Index kMaxLaneSides = 16;

template <class T>
class LaneSubstitution {
  using R = Real<T>;

 public:
  LaneSubstitution(Piece& piece, Arena& arena)
      : piece_(piece),
        recipe_(recipe_of(piece.call())),
        all_(factor_operands<T>(piece, recipe_.task)),
        n_(static_cast<int>(all_.a.rows)),
        sides_(static_cast<int>(all_.b.cols)),
        streams_(suits_bands()),
        pitch_(streams_ ? 0 : solve_pitch(n_)),
        groups_(LanePivots<T>::fit(groups_per_block<T>(packs(), piece.count(), all_.a))),
        block_{arena.take<R>(groups_ * packs() * Pack<T>::kSize), packs() * Pack<T>::kSize},
        bands_(streams_ ? n_ : 0, arena),
        factors_(all_.a, arena),
        pivots_(all_.given_pivots, groups_, arena),
        given_(all_.b, arena),
        solutions_(all_.x, arena),
        watches_(arena.take<R>(groups_ * kLanes<T>)),
        result_(Stack<T>::row_major(arena.take<T>(n_ * sides_), n_, sides_)),
        careful_(recipe_, n_, sides_, arena) {}

  void run() {
    const Stack<const T> m = recipe_.transposed ? all_.a.transposed() : all_.a;
    const bool streaming = streams_ || is_unrolled() || is_streamed<T>(n_);
    if (!streams_) factors_.bind(m, pitch_, streaming);
    if (!recipe_.is_hermitian()) pivots_.bind();
    given_.bind(all_.b, sides_, streaming);
    solutions_.bind(all_.x, sides_, streaming);
    const Index capacity = groups_ * kLanes<T>;
    Prefetch prefetch;
    for (Index first = 0; first < piece_.count(); first += capacity) {
      const Index count = std::min(capacity, piece_.count() - first);
      prefetch.start_at(first + capacity);
      given_.load(all_.b.from(first), count, block_, &prefetch);
      if (!recipe_.is_hermitian()) pivots_.load(first, count);
      doubted_ = false;
      if (!streams_) factors_.load(m.from(first), count, block_.shifted(n_ * sides_), &prefetch);
      if (streams_) {
        solve_streamed(m.from(first), count, prefetch);
      } else if (is_unrolled()) {
        with_fixed<kMostUnrolled>(
            n_, [&](auto n) SHOAL_INLINE_LAMBDA { solve_loaded(n, Fixed<1>(), count, prefetch); });
      } else if (sides_ == 1) {
        solve_loaded(n_, Fixed<1>(), count, prefetch);
      } else {
        solve_loaded(n_, sides_, count, prefetch);
      }
      for (Index i = 0; doubted_ && i < count; ++i) {
        if (watches_[i] == 0) redo(first, i);
      }
      solutions_.store(all_.x.from(first), count, block_, &prefetch);
      if (first > 0 || streaming) continue;
      prefetch.add(m, capacity, prefetch.ticks());
      prefetch.add(all_.b, capacity, prefetch.ticks());
      prefetch.add(all_.x, capacity, prefetch.ticks());
    }
  }

 private:
  static constexpr int kMostUnrolled = kLanes<T> == 1 ? 1 : kIsComplex<T> ? 3 : 8;

  [[nodiscard]] bool is_unrolled() const { return sides_ == 1 && n_ <= kMostUnrolled; }

  /// Where StreamedBands is faster than moving all of M at once, as measured.
  [[nodiscard]] bool suits_bands() const {
    return kLanes<T> > 1 && sizeof(T) <= 8 && n_ > 16 && sides_ == 1 && !recipe_.is_hermitian() &&
           (recipe_.transposed ? all_.a.row_stride : all_.a.col_stride) == 1;
  }

  /// A group is its right-hand sides, and then M unless that is streamed.
  [[nodiscard]] Index packs() const { return Index{n_} * (sides_ + pitch_); }

  template <class Size, class Sides>
  HWY_NOINLINE void solve_loaded(Size n, Sides sides, Index count, Prefetch& prefetch) {
    const Recipe recipe = recipe_;
    for (Index g = 0; g * kLanes<T> < count; ++g) {
      R* const x = block_.group(g);
      LoadedBands<T, Size> bands{{x + n * sides * Pack<T>::kSize, solve_pitch(n)}};
      note(g, SubstitutionGroup<T, Size, Sides, decltype(bands)>(bands, x, n, sides, recipe)
                  .solve(pivots_.group(g), prefetch));
    }
  }

  HWY_NOINLINE void solve_streamed(const Stack<const T>& m, Index count, Prefetch& prefetch) {
    for (Index g = 0; g * kLanes<T> < count; ++g) {
      bands_.start(m.from(g * kLanes<T>), count - g * kLanes<T>);
      note(g, SubstitutionGroup<T, int, Fixed<1>, StreamedBands<T>>(bands_, block_.group(g), n_, {},
                                                                    recipe_)
                  .solve(pivots_.group(g), prefetch));
    }
  }

  HWY_INLINE void note(Index group, Mask<T> trusted) {
    LaneValues<T>{watches_}.set(group, hn::IfThenElseZero(trusted, splat<T>(1)));
    doubted_ |= !hn::AllTrue(Tag<T>(), trusted);
  }

  HWY_NOINLINE void redo(Index first, Index matrix) {
    FactorOperands<T> one = all_.from(first + matrix);
    one.x = result_;
    piece_.report(first + matrix, careful_.run(one));
    block_.set_matrix(matrix, sides_, result_);
  }

  Piece& piece_;
  Recipe recipe_;
  FactorOperands<T> all_;
  int n_;
  int sides_;
  bool streams_;
  int pitch_;
  Index groups_;
  LaneBlock<T> block_;
  StreamedBands<T> bands_;
  LaneOperand<T> factors_;
  LanePivots<T> pivots_;
  LaneOperand<T> given_;
  LaneOperand<T> solutions_;
  /// 0 for each system of the block that the lanes would not vouch for, and whether there is one.
  R* watches_;
  bool doubted_ = false;
  Stack<T> result_;
  CarefulFactor<T> careful_;
};

template <class T>
class TileSolutions {
  static constexpr Index kChunk = TileSubstitution<T>::kMaxSides;

 public:
  TileSolutions(Piece& piece, Arena& arena)
      : piece_(piece),
        recipe_(recipe_of(piece.call())),
        all_(factor_operands<T>(piece, recipe_.task)),
        group_(is_interleaved(all_.a) || is_interleaved(all_.b) || is_interleaved(all_.x)
                   ? std::min(staging_group<T>(all_.a.rows * (all_.a.cols + 2 * all_.b.cols)),
                              piece.count())
                   : 1),
        a_(all_.a, all_.a.has_contiguous_lines() ? 0 : group_, arena, elements_read(recipe_)),
        b_(all_.b, all_.b.has_contiguous_lines() ? 0 : group_, arena),
        x_(all_.x, all_.x.has_contiguous_lines() ? 0 : group_, arena),
        kernel_(static_cast<int>(all_.a.rows), all_.b.cols, suits_strips(), recipe_, arena),
        careful_(recipe_, all_.a.rows, std::min(all_.b.cols, kChunk), arena) {}

  void run() {
    Prefetch prefetch;
    for (Index first = 0; first < piece_.count(); first += group_) {
      const Index count = std::min(group_, piece_.count() - first);
      FactorOperands<T> staged = all_.from(first);
      prefetch_runs(staged.given_pivots, count);
      staged.a = a_.read(first, count);
      staged.b = b_.read(first, count);
      staged.x = x_.place(first);
      prefetch.start_at(first + group_);
      for (Index i = 0; i < count; ++i) {
        if (first + i == 0 || all_.a.batch_stride != 0) kernel_.load(staged.a.from(i), prefetch);
        for (Index column = 0; column < all_.b.cols; column += kChunk) {
          const FactorOperands<T> one = chunk_of(staged.from(i), column, kChunk);
          if (!kernel_.solve(one, prefetch)) piece_.report(first + i, careful_.run(one));
        }
      }
      x_.write(first, count);
      if (first > 0 || (suits_strips() && all_.a.rows > kMaxPrefetchedSize)) continue;
      prefetch.add(a_.to_prefetch(), group_, prefetch.ticks());
      prefetch.add(b_.to_prefetch(), group_, prefetch.ticks());
      prefetch.add(x_.to_prefetch(), group_, prefetch.ticks());
    }
  }

 private:
  /// Whether M outgrows the L1 cache, is used once, and has contiguous rows.
  [[nodiscard]] bool suits_strips() const {
    constexpr Index kCachedBytes = Index{32} << 10;
    const Stack<const T>& a = all_.a;
    return a.rows * a.cols * Index{sizeof(T)} > kCachedBytes && all_.b.cols == 1 &&
           (a.batch_stride != 0 || piece_.count() == 1) &&
           (recipe_.transposed ? a.row_stride : a.col_stride) == 1;
  }

  Piece& piece_;
  Recipe recipe_;
  FactorOperands<T> all_;
  Index group_;
  Stage<const T> a_;
  Stage<const T> b_;
  Stage<T> x_;
  TileSubstitution<T> kernel_;
  CarefulFactor<T> careful_;
};

template <class T>
Plan plan_for(Piece& piece) {
  const Stack<const T> b = factor_operands<T>(piece, recipe_of(piece.call()).task).b;
  if (b.rows == 0 || b.cols == 0) return plan_worker<CarefulWorker<T>>(piece, 1);
  if (b.rows <= kMaxLaneTriangle<T> && b.cols <= kMaxLaneSides)
    return plan_worker<LaneSubstitution<T>>(piece, kLanes<T>);
  return plan_worker<TileSolutions<T>>(piece, 1);
}

Plan plan_substitution(Piece& piece) {
  return with_floating_type(piece.call().geometry.dtype,
                            [&]<class T>(T) HWY_ATTR { return plan_for<T>(piece); });
}

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(plan_substitution);

Kernel substitution_kernel() { return batch_kernel<HWY_DISPATCH_TABLE(plan_substitution)>(); }

}  // namespace shoal::cpu
#endif
