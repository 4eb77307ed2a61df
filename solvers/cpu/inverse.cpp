// Gauss-Jordan inversion: in lanes for small n, then one matrix at a time.

#include <algorithm>
#include <array>

#include "solvers/cpu/kernels.hpp"
#include "src/cpu/batch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/inverse.cpp"
#include <hwy/foreach_target.h>

#include "solvers/cpu/careful-inl.hpp"
#include "solvers/cpu/lane_elimination-inl.hpp"
#include "src/cpu/stage-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

/// Undoes the row exchanges, as exchanges of columns in reverse order.
template <class T, class Matrix, class Size>
HWY_INLINE void exchange_columns(Matrix x, Size n, const LaneValues<T>& pivot_rows) {
  in_register_chunks<T>(0, n, [&]<int Width>(int i, Fixed<Width> width) SHOAL_INLINE_LAMBDA {
    repeat(2, plus<1>(n), [&](int from_end) SHOAL_INLINE_LAMBDA {
      const int k = n - from_end;
      std::array<Pack<T>, Width> held;
      repeat(0, width, [&](int r) SHOAL_INLINE_LAMBDA { held[r] = x.get(i + r, k); });
      const auto displaced = held;
      repeat(k + 1, n, [&](int j) SHOAL_INLINE_LAMBDA {
        const auto chosen = is_row<T>(pivot_rows[k], j);
        repeat(0, width, [&](int r) SHOAL_INLINE_LAMBDA {
          const Pack<T> value = x.get(i + r, j);
          x.set(i + r, j, select(chosen, displaced[r], value));
          held[r] = select(chosen, value, held[r]);
        });
      });
      repeat(0, width, [&](int r) SHOAL_INLINE_LAMBDA { x.set(i + r, k, held[r]); });
    });
  });
}

/// Inverts a group whose rows are n + 1 packs apart, and returns the lanes that can be trusted.
/// Each step uses up the first column and adds one at the end, so the inverse starts n packs on.
template <class T, class Size>
HWY_INLINE Mask<T> invert_group(Real<T>* group, Size n, Prefetch& prefetch) {
  const LaneMatrix<T, decltype(plus<1>(n))> a{group, plus<1>(n)};
  LaneValues<T> scales;
  LaneValues<T> weights;
  LaneValues<T> pivot_rows;
  scale_rows<T>(a, n, scales, weights);
  repeat(0, n, [&](int k) SHOAL_INLINE_LAMBDA {
    const LanePivot<T> pivot = eliminate<true, T>(a.from_column(k), n, k, 1, n);
    pivot_rows[k] = pivot.row;
    weights[k] = hn::Max(weights[k], pivot.size);  // A larger pivot shows growth.
    prefetch.tick();
  });
  const auto x = a.from_column(n);
  exchange_columns<T>(x, n, pivot_rows);

  auto size = hn::Zero(Tag<T>());
  auto weighted_size = size;
  auto scale_sum = size;
  repeat(0, n, [&](int i) SHOAL_INLINE_LAMBDA {
    Vec<T> row_sum;
    repeat(0, n, [&](int j) SHOAL_INLINE_LAMBDA {
      const Pack<T> value = x.get(i, j);
      row_sum = j == 0 ? magnitude(value) : hn::Add(row_sum, magnitude(value));
      x.set(i, j, scale(value, scales[j]));
    });
    size = hn::Add(size, row_sum);
    weighted_size = hn::MulAdd(row_sum, weights[i], weighted_size);
    scale_sum = hn::Add(scale_sum, scales[i]);
  });
  return hn::And(inverse_is_in_range<T>(size, scale_sum), inverse_is_modest<T>(weighted_size));
}

template <class T>
class LaneInverse {
 public:
  LaneInverse(Piece& piece, Arena& arena)
      : piece_(piece),
        a_(piece.operand<const T>(0)),
        n_(static_cast<int>(a_.rows)),
        groups_(groups_per_block<T>(packs(), piece.count())),
        block_{arena.take<Real<T>>(groups_ * packs() * Pack<T>::kSize), packs() * Pack<T>::kSize},
        input_(a_, arena),
        output_(piece.operand<T>(1), arena),
        careful_(piece, 0, arena) {}

  void run() {
    const Stack<T> x = piece_.operand<T>(1);
    input_.bind(a_, n_ + 1);
    output_.bind(x, n_ + 1);
    const Index capacity = groups_ * kLanes<T>;
    for (Index first = 0; first < piece_.count(); first += capacity) {
      const Index count = std::min(capacity, piece_.count() - first);
      Prefetch prefetch;
      prefetch.aim(0, a_, first + capacity, capacity, groups_ * n_);
      prefetch.aim(1, x, first + capacity, capacity, groups_ * n_);
      input_.load(first, count, block_);
      with_size<T>(n_,
                   [&](auto n) SHOAL_INLINE_LAMBDA { invert_block(n, first, count, prefetch); });
      output_.store(first, count, block_.shifted(n_));
    }
  }

 private:
  [[nodiscard]] Index packs() const { return Index{n_} * (n_ + 2); }

  template <class Size>
  HWY_NOINLINE void invert_block(Size n, Index first, Index count, Prefetch prefetch) {
    for (Index done = 0; done < count; done += kLanes<T>) {
      Real<T>* const group = block_.group(done / kLanes<T>);
      const Mask<T> trusted = invert_group<T>(group, n, prefetch);
      for_each_untrusted<T>(trusted, count - done,
                            [&](Index lane) { redo(first + done, lane, group); });
    }
  }

  HWY_NOINLINE void redo(Index first, Index lane, Real<T>* group) {
    const Status::Code status = careful_.invert(a_.from(first + lane));
    piece_.report(first + lane, status);
    if (status != Status::ok) return;
    LaneMatrix<T>{group, n_ + 1}.from_column(n_).set_matrix(lane, careful_.inverse());
  }

  Piece& piece_;
  Stack<const T> a_;
  int n_;
  Index groups_;
  LaneBlock<T> block_;
  LaneOperand<const T> input_;
  LaneOperand<T> output_;
  CarefulSolver<T> careful_;
};

template <class T>
class TileInverse {
 public:
  TileInverse(Piece& piece, Arena& arena)
      : TileInverse(piece, piece.operand<const T>(0), piece.operand<T>(1), arena) {}

  void run() {
    for (Index first = 0; first < piece_.count(); first += group_) {
      const Index count = std::min(group_, piece_.count() - first);
      const Stack<const T> a = a_.read(first, count);
      for (Index i = 0; i < count; ++i) invert(first + i, a.from(i), x_.place(first).from(i));
      x_.write(first, count);
    }
  }

 private:
  TileInverse(Piece& piece, const Stack<const T>& a, const Stack<T>& x, Arena& arena)
      : piece_(piece),
        group_(is_interleaved(a) || is_interleaved(x)
                   ? std::min(staging_group<T>(a.rows * a.cols), piece.count())
                   : 1),
        a_(a, a.has_contiguous_lines() ? 0 : group_, arena),
        x_(x, x.col_stride == 1 ? 0 : group_, arena),
        careful_(piece, 0, arena) {}

  void invert(Index matrix, const Stack<const T>& a, const Stack<T>& x) {
    Prefetch prefetch;
    prefetch.aim(0, a_.operand(), matrix + 1, 1, a.rows);
    prefetch.aim(1, x_.operand(), matrix, 1, a.rows);
    const Verdict verdict = careful_.tile().invert(a, prefetch);
    if (verdict == Verdict::trusted) {
      careful_.tile().store_inverse(x);
      return;
    }
    const bool confirmed = verdict == Verdict::doubtful && careful_.is_regular(a);
    const Status::Code status = confirmed ? Status::ok : careful_.invert(a);
    piece_.report(matrix, status);
    if (status == Status::ok) copy_matrix(careful_.inverse(), x);
  }

  Piece& piece_;
  Index group_;
  Stage<const T> a_;
  Stage<T> x_;
  CarefulSolver<T> careful_;
};

template <class T>
Plan plan_for(Piece& piece) {
  const Index n = piece.operand<T>(0).rows;
  if (n == 0) return {[](Piece&, Arena) {}};
  if (n <= kMaxLaneSize<T>) return plan_worker<LaneInverse<T>>(piece, kLanes<T>);
  return plan_worker<TileInverse<T>>(piece, 1, n > kMaxPanelSize);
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

}  // namespace shoal::cpu
#endif
