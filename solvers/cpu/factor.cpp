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
        groups_(
            groups_per_block<T>(factor_group_packs(n_), piece.count(), all_.a.batch_stride == 1)),
        block_{arena.take<R>(groups_ * factor_group_packs(n_) * Pack<T>::kSize),
               factor_group_packs(n_) * Pack<T>::kSize},
        input_(all_.a, arena),
        output_(all_.a, arena),
        doubted_(arena.take<Index>(groups_ * kLanes<T> + 1)),
        result_(Stack<T>::row_major(arena.take<T>(Index{n_} * n_), n_, n_)),
        careful_(recipe_, n_, 0, arena) {}

  void run() {
    const Stack<const T> a = oriented(all_.a);
    const Stack<T> x = oriented(all_.x);
    const bool stores = !recipe_.finds_determinant();
    input_.bind(a, solve_pitch(n_), n_ <= kMaxStreamingSize);
    if (stores) output_.bind(x, solve_pitch(n_), n_ <= kMaxStreamingSize);
    const Index capacity = groups_ * kLanes<T>;
    Prefetch prefetch;
    prefetch.add(a, capacity, groups_ * n_);
    prefetch.add(x, capacity, groups_ * n_);
    if (recipe_.task == Task::lu) prefetch.add(all_.pivots, capacity, groups_ * n_);
    for (Index first = 0; first < piece_.count(); first += capacity) {
      const Index count = std::min(capacity, piece_.count() - first);
      prefetch.start_at(first + capacity);
      input_.load(a.from(first), count, block_);
      doubts_ = 0;
      const auto work = [&](auto n) SHOAL_INLINE_LAMBDA {
        recipe_.is_hermitian() ? work_on<CholeskyGroup>(n, count, prefetch)
                               : work_on<LuGroup>(n, count, prefetch);
      };
      with_tiny_size<T>(n_, work);
      if (recipe_.finds_determinant()) store_determinants(first, count);
      for (Index i = 0; i < doubts_; ++i) redo(first, doubted_[i]);
      if (stores) output_.store(x.from(first), count, block_);
    }
  }

 private:
  template <class U>
  [[nodiscard]] Stack<U> oriented(const Stack<U>& stack) const {
    return recipe_.transposed ? stack.transposed() : stack;
  }

  template <template <class, class> class Group, class Size>
  HWY_NOINLINE void work_on(Size n, Index count, Prefetch& prefetch) {
    const Recipe recipe = recipe_;
    eliminate_block<T>(
        block_, count, n, prefetch,
        [&](R* data) SHOAL_INLINE_LAMBDA { return Group<T, Size>(data, n, recipe); },
        [&](Index matrix) { doubted_[doubts_++] = matrix; });
    if constexpr (std::is_same_v<Group<T, Size>, LuGroup<T, Size>>) {
      if (recipe.task == Task::lu) store_pivots(n, count);
    }
  }

  template <class Size>
  HWY_INLINE void store_pivots(Size n, Index count) {
    const Stack<std::int32_t> pivots = all_.pivots.from(stored_);
    const LaneBlock<T> rows{LuGroup<T, Size>(block_.data, n, recipe_).pivot_rows().data,
                            block_.step};
    for (Index i = 0; i < count; ++i) {
      const R* const lane = rows.group(i / kLanes<T>) + i % kLanes<T>;
      repeat(0, n, [&](int k) SHOAL_INLINE_LAMBDA {
        pivots.from(i)(k, 0) = static_cast<std::int32_t>(lane[k * kLanes<T>]) + 1;
      });
    }
    stored_ += count;
  }

  void store_determinants(Index first, Index count) {
    const LuGroup<T, int> group(block_.data, n_, recipe_);
    const Task task = recipe_.task;
    const Stack<T> values = all_.x.from(first);
    const Stack<R> logarithms = all_.real.from(first);
    doubted_[doubts_] = count;
    const Index* next_doubt = doubted_;
    for (Index i = 0; i < count; ++i) {
      if (i == *next_doubt) {
        ++next_doubt;
        continue;
      }
      const Index lane = i / kLanes<T> * block_.step + i % kLanes<T>;
      const Determinant<T> found{get_lane<T>(group.mantissa() + lane),
                                 static_cast<Index>(group.exponent().data[lane])};
      if (!found.store(task, values.from(i).data, logarithms.from(i).data))
        piece_.report(first + i, Status::non_finite);
    }
  }

  HWY_NOINLINE void redo(Index first, Index matrix) {
    FactorOperands<T> one = all_.from(first + matrix);
    if (!recipe_.finds_determinant()) one.x = result_;
    piece_.report(first + matrix, careful_.run(one));
    if (!recipe_.finds_determinant()) block_.set_matrix(matrix, solve_pitch(n_), oriented(result_));
  }

  Piece& piece_;
  Recipe recipe_;
  FactorOperands<T> all_;
  int n_;
  Index groups_;
  LaneBlock<T> block_;
  LaneOperand<T> input_;
  LaneOperand<T> output_;
  /// The matrices of the block that the lanes would not vouch for, in order.
  Index* doubted_;
  Index doubts_ = 0;
  /// The matrices whose pivots have been written.
  Index stored_ = 0;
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
                   ? std::min(staging_group<T>(all_.a.rows * all_.a.cols), piece.count())
                   : 1),
        a_(all_.a, all_.a.has_contiguous_lines() ? 0 : group_, arena),
        x_(all_.x, Kernel::can_write(all_.x) ? 0 : group_, arena),
        kernel_(static_cast<int>(all_.a.rows), recipe_, arena),
        careful_(recipe_, all_.a.rows, 0, arena) {}

  void run() {
    const Index ticks = std::max<Index>(Kernel::ticks(all_.a.rows), 1);
    Prefetch prefetch;
    prefetch.add(all_.a, group_, group_ * ticks);
    if (all_.x.rows > 1) prefetch.add(all_.x, group_, group_ * ticks, -group_);
    for (Index first = 0; first < piece_.count(); first += group_) {
      const Index count = std::min(group_, piece_.count() - first);
      FactorOperands<T> staged = all_.from(first);
      staged.a = a_.read(first, count);
      staged.x = x_.place(first);
      prefetch.start_at(first + group_);
      for (Index i = 0; i < count; ++i) {
        const FactorOperands<T> one = staged.from(i);
        if (!kernel_.run(one, prefetch)) piece_.report(first + i, careful_.run(one));
      }
      x_.write(first, count);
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
  if (recipe.task == Task::cond) return 0;
  if (recipe.is_hermitian() || sizeof(T) == 4) return kMaxLaneSize;
  if (recipe.task == Task::lu) return sizeof(T) == 8 ? 28 : 22;
  return sizeof(T) == 8 ? kMaxLaneSize : 28;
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
