// Takes a batch through LU, Cholesky or an op that ends with one of them: in lanes for small n,
// then one matrix at a time.

#include <algorithm>
#include <cstdint>

#include "solvers/cpu/careful_factor.hpp"
#include "solvers/cpu/factor_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/factor.cpp"
#include <hwy/foreach_target.h>

#include "solvers/cpu/factor_lanes-inl.hpp"
#include "solvers/cpu/factor_tiles-inl.hpp"
#include "solvers/cpu/lane_pivots-inl.hpp"
#include "src/cpu/stage-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

template <class T>
class LaneFactor {
  using R = Real<T>;

 public:
  LaneFactor(Piece& piece, Arena& arena)
      : piece_(piece),
        recipe_(recipe_of(piece.call())),
        all_(factor_operands<T>(piece, recipe_.task)),
        n_(static_cast<int>(all_.a.rows)),
        pitch_(recipe_.task == Task::cond ? n_ + 1 : solve_pitch(n_)),
        groups_(LanePivots<T>::fit(groups_per_block<T>(packs(), piece.count(), all_.a))),
        block_{arena.take<R>(groups_ * packs() * Pack<T>::kSize), packs() * Pack<T>::kSize},
        pivots_(all_.pivots, groups_, arena),
        input_(all_.a, arena),
        output_(all_.a, arena),
        doubted_(arena.take<Index>(groups_ * kLanes<T>)),
        result_(Stack<T>::row_major(arena.take<T>(Index{n_} * n_), n_, n_)),
        careful_(recipe_, n_, 0, arena) {}

  void run() {
    const Stack<const T> a = oriented(all_.a);
    const Stack<T> x = oriented(all_.x);
    const bool streaming = is_streamed<T>(n_);
    const Index upper = CholeskyGroup<T, int>::upper_pack(n_);
    input_.bind(a, pitch_, streaming, recipe_.is_hermitian() ? upper : 0);
    if (stores()) output_.bind(x, pitch_, streaming, recipe_.task == Task::cholesky ? upper : 0);
    if (recipe_.task == Task::lu) pivots_.bind();
    const Index capacity = groups_ * kLanes<T>;
    Prefetch prefetch;
    for (Index first = 0; first < piece_.count(); first += capacity) {
      const Index count = std::min(capacity, piece_.count() - first);
      prefetch.start_at(first + capacity);
      input_.load(a.from(first), count, block_, &prefetch);
      doubts_ = 0;
      if (recipe_.task == Task::cond) {
        work_on<ConditionGroup>(n_, count, prefetch);
        store_conditions(first, count, prefetch);
      } else {
        with_tiny_size<T>(n_, [&](auto n) SHOAL_INLINE_LAMBDA {
          recipe_.is_hermitian() ? work_on<CholeskyGroup>(n, count, prefetch)
                                 : work_on<LuGroup>(n, count, prefetch);
        });
      }
      if (recipe_.task == Task::lu) store_pivots(first, count, prefetch);
      if (recipe_.finds_determinant()) store_determinants(first, count, prefetch);
      for (Index i = 0; i < doubts_; ++i) redo(first, doubted_[i]);
      if (stores()) output_.store(x.from(first), count, block_, &prefetch);
      if (first > 0 || streaming) continue;
      prefetch.add(a, capacity, prefetch.ticks());
      prefetch.add(x, capacity, prefetch.ticks());
    }
  }

 private:
  [[nodiscard]] Index packs() const {
    return recipe_.task == Task::cond ? ConditionGroup<T, int>::packs(n_) : factor_group_packs(n_);
  }

  /// Whether the result is a matrix.
  [[nodiscard]] bool stores() const { return recipe_.task == Task::lu || recipe_.is_hermitian(); }

  template <class U>
  [[nodiscard]] Stack<U> oriented(const Stack<U>& stack) const {
    return recipe_.transposed ? stack.transposed() : stack;
  }

  template <template <class, class> class Group, class Size>
  HWY_NOINLINE void work_on(Size n, Index count, Prefetch& prefetch) {
    const Recipe recipe = recipe_;
    eliminate_block<T>(
        block_, count, n, prefetch,
        [&](R* data) SHOAL_INLINE_LAMBDA { return Group<T, Size>(data, n, recipe, prefetch); },
        [&](Index matrix) { doubted_[doubts_++] = matrix; });
  }

  void store_pivots(Index first, Index count, Prefetch& prefetch) const {
    const int n = n_;
    for (Index g = 0; g * kLanes<T> < count; ++g) {
      const LaneValues<T> rows =
          LuGroup<T, int>(block_.group(g), n, recipe_, prefetch).pivot_rows();
      const auto pivots = pivots_.group(g);
      for (int k = 0; k < n; ++k) pivots.set(k, rows.get(k));
    }
    pivots_.store(all_.pivots.from(first), count);
  }

  void store_determinants(Index first, Index count, Prefetch& prefetch) {
    const Task task = recipe_.task;
    const Stack<T> values = all_.x.from(first);
    const Stack<R> logarithms = all_.real.from(first);
    for (Index start = 0; start < count; start += kLanes<T>) {
      const LuGroup<T, int> group(block_.group(start / kLanes<T>), n_, recipe_, prefetch);
      const Index lanes = std::min<Index>(kLanes<T>, count - start);
      const bool packed = task == Task::det && values.batch_stride == 1 && lanes == kLanes<T>;
      if (packed && group.store_determinants(values.data + start)) continue;
      for (Index lane = 0, i = start; lane < lanes; ++lane, ++i) {
        if (doubts_ > 0 && std::binary_search(doubted_, doubted_ + doubts_, i)) continue;
        const Determinant<T> found{get_lane<T>(group.mantissa() + lane),
                                   static_cast<Index>(group.exponent().data[lane])};
        if (!found.store(task, values.from(i).data, logarithms.from(i).data))
          piece_.report(first + i, Status::non_finite);
      }
    }
  }

  void store_conditions(Index first, Index count, Prefetch& prefetch) const {
    const R* const found = ConditionGroup<T, int>(block_.data, n_, recipe_, prefetch).result().data;
    const Stack<R> conditions = all_.real.from(first);
    for (Index i = 0; i < count; ++i) {
      *conditions.from(i).data = found[i / kLanes<T> * block_.step + i % kLanes<T>];
    }
  }

  HWY_NOINLINE void redo(Index first, Index matrix) {
    FactorOperands<T> one = all_.from(first + matrix);
    if (stores()) one.x = result_;
    piece_.report(first + matrix, careful_.run(one));
    if (stores()) block_.set_matrix(matrix, pitch_, oriented(result_));
  }

  Piece& piece_;
  Recipe recipe_;
  FactorOperands<T> all_;
  int n_;
  int pitch_;
  Index groups_;
  LaneBlock<T> block_;
  LanePivots<T> pivots_;
  LaneOperand<T> input_;
  LaneOperand<T> output_;
  /// The matrices of the block that the lanes would not vouch for, in order.
  Index* doubted_;
  Index doubts_ = 0;
  Stack<T> result_;
  CarefulFactor<T> careful_;
};

template <class T, class Kernel>
class TileFactor {
 public:
  TileFactor(Piece& piece, Arena& arena)
      : piece_(piece),
        recipe_(recipe_of(piece.call())),
        all_(factor_operands<T>(piece, recipe_.task)),
        group_(is_interleaved(all_.a) || (all_.x.rows > 1 && is_interleaved(all_.x))
                   ? std::min(staging_group<T>((all_.a.rows + all_.x.rows) * all_.a.cols),
                              piece.count())
                   : 1),
        a_(all_.a, all_.a.has_contiguous_lines() ? 0 : group_, arena, elements_read(recipe_)),
        x_(all_.x, Kernel::can_write(all_.x) ? 0 : group_, arena),
        kernel_(static_cast<int>(all_.a.rows), recipe_, arena),
        careful_(recipe_, all_.a.rows, 0, arena) {}

  void run() {
    Prefetch prefetch;
    for (Index first = 0; first < piece_.count(); first += group_) {
      const Index count = std::min(group_, piece_.count() - first);
      FactorOperands<T> staged = all_.from(first);
      prefetch_runs(staged.pivots, count);
      staged.a = a_.read(first, count);
      staged.x = x_.place(first);
      prefetch.start_at(first + group_);
      for (Index i = 0; i < count; ++i) {
        const FactorOperands<T> one = staged.from(i);
        if (!kernel_.run(one, prefetch)) piece_.report(first + i, careful_.run(one));
      }
      x_.write(first, count);
      if (first > 0 || all_.a.rows > kMaxPrefetchedSize) continue;
      prefetch.add(a_.to_prefetch(), group_, prefetch.ticks());
      if (all_.x.rows > 1) prefetch.add(x_.to_prefetch(), group_, prefetch.ticks(), -group_);
    }
  }

 private:
  Piece& piece_;
  Recipe recipe_;
  FactorOperands<T> all_;
  Index group_;
  Stage<const T> a_;
  Stage<T> x_;
  Kernel kernel_;
  CarefulFactor<T> careful_;
};

/// Where tiles overtake lanes, as measured.
template <class T>
int max_lane_size(const Recipe& recipe) {
  constexpr bool kNarrow = sizeof(T) == 4;
  constexpr bool kWide = sizeof(T) == 16;
  if (recipe.task == Task::cond) return kNarrow ? 28 : sizeof(Real<T>) == 4 ? 24 : 20;
  if (recipe.is_hermitian()) return kMaxLaneTriangle<T>;
  if (kNarrow) return kMaxLaneSize;
  if (recipe.task == Task::lu) return kWide ? 21 : 28;
  return kWide ? 28 : kMaxLaneSize;
}

template <class T>
Plan plan_for(Piece& piece) {
  const Recipe recipe = recipe_of(piece.call());
  const Index n = piece.operand<T>(0).rows;
  if (n == 0) return plan_worker<CarefulWorker<T>>(piece, 1);
  if (n <= max_lane_size<T>(recipe)) return plan_worker<LaneFactor<T>>(piece, kLanes<T>);
  const bool large = n > kMaxOwnFactor;
  if (recipe.task == Task::cond)
    return plan_worker<TileFactor<T, TileCondition<T>>>(piece, 1, large);
  if (recipe.is_hermitian()) return plan_worker<TileFactor<T, TileCholesky<T>>>(piece, 1, large);
  return plan_worker<TileFactor<T, TileLu<T>>>(piece, 1, large);
}

Plan plan_factor(Piece& piece) {
  Plan plan = with_floating_type(piece.call().geometry.dtype,
                                 [&]<class T>(T) HWY_ATTR { return plan_for<T>(piece); });
  plan.keeps_singular = recipe_of(piece.call()).task == Task::lu;
  return plan;
}

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(plan_factor);

Kernel factor_kernel() { return batch_kernel<HWY_DISPATCH_TABLE(plan_factor)>(); }

}  // namespace shoal::cpu
#endif
