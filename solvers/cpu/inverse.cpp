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
#include "src/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {
namespace {

/// Where panels overtake lanes, as measured.
template <class T>
constexpr int kMaxLaneInverse = kIsComplex<T>     ? (sizeof(Real<T>) == sizeof(float) ? 21 : 15)
                                : kLanes<T> >= 16 ? 28
                                : kLanes<T> >= 8  ? 21
                                                  : 16;

/// Undoes the row exchanges, as exchanges of columns in reverse order.
template <class T, class Matrix, class Size>
HWY_INLINE void exchange_columns(Matrix x, Size n, LaneValues<T> pivot_rows) {
  in_register_chunks<T>(0, n, [&]<int Width>(int i, Fixed<Width> width) SHOAL_INLINE_LAMBDA {
    repeat(2, plus<1>(n), [&](int from_end) SHOAL_INLINE_LAMBDA {
      const int k = n - from_end;
      std::array<Pack<T>, Width> moving;
      repeat(0, width, [&](int r) SHOAL_INLINE_LAMBDA { moving[r] = x.get(i + r, k); });
      const auto displaced = moving;
      repeat(k + 1, n, [&](int j) SHOAL_INLINE_LAMBDA {
        const auto chosen = is_row<T>(pivot_rows.get(k), j);
        repeat(0, width, [&](int r) SHOAL_INLINE_LAMBDA {
          const Pack<T> value = x.get(i + r, j);
          x.set(i + r, j, select(chosen, displaced[r], value));
          moving[r] = select(chosen, value, moving[r]);
        });
      });
      repeat(0, width, [&](int r) SHOAL_INLINE_LAMBDA { x.set(i + r, k, moving[r]); });
    });
  });
}

/// A group in scratch. Its rows are n + 1 packs apart: each step uses up the first column and adds
/// one at the end, so the inverse starts n packs on.
template <class T, class Size>
class InverseGroup {
 public:
  static constexpr Index packs(Index n) { return n * (n + 2) + ceil_div<Index>(3 * n, kParts<T>); }

  HWY_INLINE InverseGroup(Real<T>* data, Size n)
      : n_(n),
        a_{data, plus<1>(n)},
        scales_{a_.at(n, n)},
        weights_{scales_.data + n * kLanes<T>},
        pivot_rows_{weights_.data + n * kLanes<T>} {}

  HWY_INLINE void step(int k) const {
    if (k == 0) scale_rows<T>(a_, n_, n_, scales_, weights_);
    const LanePivot<T> pivot = eliminate<true, T>(a_.from_column(k), n_, k, 1, n_);
    pivot_rows_.set(k, pivot.row);
    weights_.set(k, hn::Max(weights_.get(k), pivot.size));  // A larger pivot shows growth.
  }

  /// Returns the lanes that can be trusted.
  HWY_INLINE Mask<T> finish() const {
    const auto x = a_.from_column(n_);
    exchange_columns<T>(x, n_, pivot_rows_);
    auto size = hn::Zero(Tag<T>());
    auto weighted_size = size;
    auto scale_sum = size;
    repeat(0, n_, [&](int i) SHOAL_INLINE_LAMBDA {
      auto row_sum = hn::Zero(Tag<T>());
      repeat(0, n_, [&](int j) SHOAL_INLINE_LAMBDA {
        const Pack<T> value = x.get(i, j);
        row_sum = j == 0 ? magnitude(value) : hn::Add(row_sum, magnitude(value));
        x.set(i, j, scale(value, scales_.get(j)));
      });
      size = hn::Add(size, row_sum);
      weighted_size = hn::MulAdd(row_sum, weights_.get(i), weighted_size);
      scale_sum = hn::Add(scale_sum, scales_.get(i));
    });
    return hn::And(inverse_is_in_range<T>(size, scale_sum), inverse_is_modest<T>(weighted_size));
  }

 private:
  Size n_;
  LaneMatrix<T, decltype(plus<1>(Size()))> a_;
  LaneValues<T> scales_;
  LaneValues<T> weights_;
  LaneValues<T> pivot_rows_;
};

/// Inverts whole groups of a batch with no gaps from memory to memory, all in registers. Stops
/// before a group with a lane that cannot be trusted, and returns the number of matrices done.
template <class T, int N, bool ColumnMajor>
HWY_NOINLINE Index invert_packed(const T* a, T* x, Index count) {
  using R = Real<T>;
  using Group = InverseGroup<T, Fixed<N>>;
  constexpr int kLength = N * N * kParts<T>;
  const auto slot = [](Index i) SHOAL_INLINE_LAMBDA {
    const Index line = i / kParts<T> / N;
    const Index place = i / kParts<T> % N;
    const Index pack = ColumnMajor ? place * (N + 1) + line : line * (N + 1) + place;
    return pack * Pack<T>::kSize + i % kParts<T> * kLanes<T>;
  };
  // Two groups hide each other's wait for a pivot, where the registers hold both.
  constexpr int kWays = 3 * kLength < kRegisters ? 2 : 1;
  constexpr Index kGroupSize = Index{kLength} * kLanes<T>;
  const auto each_way = [](const auto& body)
                            SHOAL_INLINE_LAMBDA { repeat(0, Fixed<kWays>(), body); };
  Index done = 0;
  for (; done + kWays * kLanes<T> <= count; done += kWays * kLanes<T>) {
    const R* const from = reals(a) + done * kLength;
    R* const to = reals(x) + done * kLength;
    HWY_ALIGN std::array<std::array<R, Group::packs(N) * Pack<T>::kSize>, kWays> memory;
    each_way([&](int way) SHOAL_INLINE_LAMBDA {
      prefetch_ahead<kGroupSize * sizeof(R)>(from + way * kGroupSize);
      read_across<R>(lines_from(from + way * kGroupSize, kLength, kLanes<T>), Fixed<kLength>(),
                     [&](Index i, Vec<T> values) SHOAL_INLINE_LAMBDA {
                       hn::Store(values, Tag<T>(), &memory[way][slot(i)]);
                     });
    });
    repeat(0, Fixed<N>(), [&](int k) SHOAL_INLINE_LAMBDA {
      each_way([&](int way) SHOAL_INLINE_LAMBDA {
        if (k == N / 2) prefetch_ahead<kGroupSize * sizeof(R)>(to + way * kGroupSize);
        Group(memory[way].data(), {}).step(k);
      });
    });
    auto trusted = hn::FirstN(Tag<T>(), kLanes<T>);
    each_way([&](int way) SHOAL_INLINE_LAMBDA {
      trusted = hn::And(trusted, Group(memory[way].data(), {}).finish());
    });
    if (!hn::AllTrue(Tag<T>(), trusted)) break;
    each_way([&](int way) SHOAL_INLINE_LAMBDA {
      write_across<R>(lines_from(to + way * kGroupSize, kLength, kLanes<T>), Fixed<kLength>(),
                      [&](Index i) SHOAL_INLINE_LAMBDA {
                        return hn::Load(Tag<T>(), &memory[way][N * Pack<T>::kSize + slot(i)]);
                      });
    });
  }
  return done;
}

template <class T>
class LaneInverse {
 public:
  LaneInverse(Piece& piece, Arena& arena)
      : piece_(piece),
        a_(piece.operand<const T>(0)),
        n_(static_cast<int>(a_.rows)),
        groups_(groups_per_block<T>(packs(), piece.count(), a_.batch_stride == 1)),
        block_{arena.take<Real<T>>(groups_ * packs() * Pack<T>::kSize), packs() * Pack<T>::kSize},
        input_(a_, arena),
        output_(piece.operand<T>(1), arena),
        careful_(piece, 0, arena) {}

  void run() {
    const Stack<T> x = piece_.operand<T>(1);
    input_.bind(a_, n_ + 1, n_ <= kMaxStreamingSize);
    output_.bind(x, n_ + 1, n_ <= kMaxStreamingSize);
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
      if (n < 2 || n > kMaxStreamingSize || !a.is_packed() || !x.is_packed() ||
          a.row_stride != x.row_stride)
        return 0;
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
  Stack<const T> a_;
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
      : TileInverse(piece, piece.operand<const T>(0), piece.operand<T>(1), arena) {}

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
  TileInverse(Piece& piece, const Stack<const T>& a, const Stack<T>& x, Arena& arena)
      : piece_(piece),
        group_(is_interleaved(a) || is_interleaved(x)
                   ? std::min(staging_group<T>(a.rows * a.cols), piece.count())
                   : 1),
        a_(a, a.has_contiguous_lines() ? 0 : group_, arena),
        x_(x, x.col_stride == 1 ? 0 : group_, arena),
        careful_(piece, 0, arena) {
    const Index ticks = Panels<T>::ticks(a.rows, a.cols, true);
    prefetch_.add(a, group_, group_ * ticks);
    prefetch_.add(x, group_, group_ * ticks, -group_);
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
