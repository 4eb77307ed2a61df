// Takes a batch through inversion: in lanes for small n, then one matrix at a time.

#include <algorithm>

#include "solvers/cpu/kernels.hpp"
#include "src/cpu/batch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/inverse.cpp"
#include <hwy/foreach_target.h>

#include "solvers/cpu/careful-inl.hpp"
#include "solvers/cpu/inverse_lanes-inl.hpp"
#include "src/cpu/stage-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

/// Where panels overtake lanes, as measured.
template <class T>
constexpr int kMaxLaneInverse = kIsComplex<T>     ? (sizeof(Real<T>) == sizeof(float) ? 21 : 15)
                                : kLanes<T> >= 16 ? 28
                                : kLanes<T> >= 8  ? 21
                                                  : 16;

template <class T>
class LaneInverse {
 public:
  LaneInverse(Piece& piece, Arena& arena)
      : piece_(piece),
        a_(piece.listed<const T>(0)),
        n_(static_cast<int>(a_.rows)),
        groups_(groups_per_block<T>(packs(), piece.count(), a_)),
        block_{arena.take<Real<T>>(groups_ * packs() * Pack<T>::kSize), packs() * Pack<T>::kSize},
        input_(a_, arena),
        output_(piece.operand<T>(1), arena),
        careful_(piece, 0, arena) {}

  void run() {
    const Listed<T> x = piece_.listed<T>(1);
    input_.bind(a_, n_ + 1, is_streamed<T>(n_));
    output_.bind(x, n_ + 1, is_streamed<T>(n_));
    const Index capacity = groups_ * kLanes<T>;
    Prefetch prefetch;
    prefetch.add(a_, capacity, groups_ * n_);
    prefetch.add(x, capacity, groups_ * n_);
    for (Index first = 0; first < piece_.count(); first += capacity) {
      first += invert_if_packed(a_.from(first), x.from(first), piece_.count() - first);
      const Index count = std::min(capacity, piece_.count() - first);
      if (count == 0) break;
      prefetch.start_at(first + capacity);
      input_.load(a_.from(first), count, block_);
      with_size<T>(n_,
                   [&](auto n) SHOAL_INLINE_LAMBDA { invert_block(n, first, count, prefetch); });
      output_.store(x.from(first), count, block_.shifted(n_));
    }
  }

 private:
  [[nodiscard]] Index packs() const { return InverseGroup<T, int>::packs(n_); }

  static Index invert_if_packed(const Stack<const T>& a, const Stack<T>& x, Index count) {
    if constexpr (!kIsComplex<T> && kLanes<T> > 1) {
      const Index n = a.rows;
      const bool packed_alike = a.is_packed() && x.is_packed() && a.row_stride == x.row_stride;
      if (!packed_alike || n < 2 || n > kMaxStreamingSize) return 0;
      return with_fixed<kMaxStreamingSize - 1>(n - 1, [&]<int M>(Fixed<M>) SHOAL_INLINE_LAMBDA {
        return (a.row_stride == 1 ? invert_packed<T, M + 1, true>
                                  : invert_packed<T, M + 1, false>)(a.data, x.data, count);
      });
    }
    return 0;
  }

  template <class Size>
  HWY_NOINLINE void invert_block(Size n, Index first, Index count, Prefetch& prefetch) {
    eliminate_block<T>(
        block_, count, n, prefetch,
        [&](Real<T>* data) SHOAL_INLINE_LAMBDA { return InverseGroup<T, Size>(data, n); },
        [&](Index matrix) { redo(first, matrix); });
  }

  HWY_NOINLINE void redo(Index first, Index matrix) {
    const Status::Code status = careful_.invert(a_.from(first + matrix));
    piece_.report(first + matrix, status);
    if (status == Status::ok) block_.shifted(n_).set_matrix(matrix, n_ + 1, careful_.inverse());
  }

  Piece& piece_;
  Listed<const T> a_;
  int n_;
  Index groups_;
  LaneBlock<T> block_;
  LaneOperand<T> input_;
  LaneOperand<T> output_;
  CarefulSolver<T> careful_;
};

template <class T>
class TileInverse {
 public:
  TileInverse(Piece& piece, Arena& arena)
      : TileInverse(piece, piece.listed<const T>(0), piece.listed<T>(1), arena) {}

  void run() {
    for (Index first = 0; first < piece_.count(); first += group_) {
      const Index count = std::min(group_, piece_.count() - first);
      const Stack<const T> a = a_.read(first, count);
      prefetch_.start_at(first + group_);
      for (Index i = 0; i < count; ++i) invert(first + i, a.from(i), x_.place(first).from(i));
      x_.write(first, count);
    }
  }

 private:
  TileInverse(Piece& piece, const Listed<const T>& a, const Listed<T>& x, Arena& arena)
      : piece_(piece),
        group_(is_interleaved(a) || is_interleaved(x)
                   ? std::min(staging_group<T>(2 * a.rows * a.cols), piece.count())
                   : 1),
        a_(a, a.has_contiguous_lines() ? 0 : group_, arena),
        x_(x, x.col_stride == 1 ? 0 : group_, arena),
        careful_(piece, 0, arena) {
    const Index ticks = Panels<T>::ticks(a.rows);
    prefetch_.add(a_.to_prefetch(), group_, group_ * ticks);
    prefetch_.add(x_.to_prefetch(), group_, group_ * ticks, -group_);
  }

  void invert(Index matrix, const Stack<const T>& a, const Stack<T>& x) {
    const Verdict verdict = careful_.tile().invert(a, prefetch_);
    if (verdict == Verdict::trusted) {
      careful_.tile().store_inverse(x);
      return;
    }
    const bool confirmed = verdict == Verdict::doubtful && careful_.is_regular(a);
    const Status::Code status = confirmed ? Status::ok : careful_.invert(a);
    piece_.report(matrix, status);
    if (status == Status::ok) copy_stack(careful_.inverse(), x, 1);
  }

  Piece& piece_;
  Index group_;
  Stage<const T> a_;
  Stage<T> x_;
  CarefulSolver<T> careful_;
  Prefetch prefetch_;
};

template <class T>
Plan plan_for(Piece& piece) {
  const Index n = piece.operand<T>(0).rows;
  if (n == 0) return {[](Piece&, Arena) {}};
  if (n <= kMaxLaneInverse<T>) return plan_worker<LaneInverse<T>>(piece, kLanes<T>);
  return plan_worker<TileInverse<T>>(piece, 1, n > kMaxOwnFactor);
}

Plan plan_inverse(Piece& piece) {
  return with_floating_type(piece.call().geometry.dtype,
                            [&]<class T>(T) HWY_ATTR { return plan_for<T>(piece); });
}

}  // namespace
}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::cpu {

HWY_EXPORT(plan_inverse);

Kernel inverse_kernel() { return batch_kernel<HWY_DISPATCH_TABLE(plan_inverse)>(); }

Planner inverse_planner(InstructionSet set) {
  return HWY_DISPATCH_TABLE(plan_inverse)[dispatch_index(set)];
}

}  // namespace shoal::cpu
#endif
