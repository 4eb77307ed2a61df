// Gauss-Jordan inversion with one matrix per lane.

#if defined(SHOAL_SOLVERS_CPU_INVERSE_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_INVERSE_LANES_INL
#undef SHOAL_SOLVERS_CPU_INVERSE_LANES_INL
#else
#define SHOAL_SOLVERS_CPU_INVERSE_LANES_INL
#endif

#include <array>

#include "solvers/cpu/lane_elimination-inl.hpp"
#include "src/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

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
  static_assert(!kIsComplex<T>);
  using Group = InverseGroup<T, Fixed<N>>;
  constexpr int kLength = N * N;
  const auto slot = [](Index i) SHOAL_INLINE_LAMBDA {
    return (ColumnMajor ? i % N * (N + 1) + i / N : i / N * (N + 1) + i % N) * kLanes<T>;
  };
  // Two groups hide each other's wait for a pivot, where the registers hold both.
  constexpr int kWays = 3 * kLength < kRegisters ? 2 : 1;
  constexpr Index kGroupSize = Index{kLength} * kLanes<T>;
  const auto each_way = [](const auto& body)
                            SHOAL_INLINE_LAMBDA { repeat(0, Fixed<kWays>(), body); };
  Index done = 0;
  for (; done + kWays * kLanes<T> <= count; done += kWays * kLanes<T>) {
    const T* const from = a + done * kLength;
    T* const to = x + done * kLength;
    HWY_ALIGN std::array<std::array<T, Group::packs(N) * Pack<T>::kSize>, kWays> memory;
    each_way([&](int way) SHOAL_INLINE_LAMBDA {
      prefetch_ahead<kGroupSize * sizeof(T), Cache::l1>(from + way * kGroupSize);
      read_across<T>(lines_from(from + way * kGroupSize, kLength, kLanes<T>), Fixed<kLength>(),
                     [&](Index i, Vec<T> values) SHOAL_INLINE_LAMBDA {
                       hn::Store(values, Tag<T>(), &memory[way][slot(i)]);
                     });
    });
    repeat(0, Fixed<N>(), [&](int k) SHOAL_INLINE_LAMBDA {
      each_way([&](int way) SHOAL_INLINE_LAMBDA {
        if (k == N / 2) prefetch_ahead<kGroupSize * sizeof(T), Cache::l1>(to + way * kGroupSize);
        Group(memory[way].data(), {}).step(k);
      });
    });
    auto trusted = hn::FirstN(Tag<T>(), kLanes<T>);
    each_way([&](int way) SHOAL_INLINE_LAMBDA {
      trusted = hn::And(trusted, Group(memory[way].data(), {}).finish());
    });
    if (!hn::AllTrue(Tag<T>(), trusted)) break;
    each_way([&](int way) SHOAL_INLINE_LAMBDA {
      write_across<T>(lines_from(to + way * kGroupSize, kLength, kLanes<T>), Fixed<kLength>(),
                      [&](Index i) SHOAL_INLINE_LAMBDA {
                        return hn::Load(Tag<T>(), &memory[way][N * Pack<T>::kSize + slot(i)]);
                      });
    });
  }
  return done;
}

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
