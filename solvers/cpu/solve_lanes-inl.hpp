// LU and back substitution with one system per lane.

#if defined(SHOAL_SOLVERS_CPU_SOLVE_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_SOLVE_LANES_INL
#undef SHOAL_SOLVERS_CPU_SOLVE_LANES_INL
#else
#define SHOAL_SOLVERS_CPU_SOLVE_LANES_INL
#endif

#include "solvers/cpu/lane_elimination-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// Packs from row to row. A multiple of a power of two would put a column in few cache sets.
template <class Cols>
HWY_INLINE auto solve_pitch(Cols cols) {
  if constexpr (std::is_integral_v<Cols>) {
    return cols % 16 == 0 ? cols + 1 : cols;
  } else {
    return cols;
  }
}

/// A group of n by `cols` augmented matrices in scratch. The solutions replace the right-hand
/// sides.
template <class T, class Size, class Cols>
class SolveGroup {
 public:
  static HWY_INLINE Index packs(Index n, Index cols) {
    return n * (cols + 1) + ceil_div<Index>(n + 2 * cols, kParts<T>);
  }

  HWY_INLINE SolveGroup(Real<T>* data, Size n, Cols cols)
      : n_(n),
        cols_(cols),
        a_{data, solve_pitch(cols)},
        pivot_sizes_{a_.at(n, 0)},
        weights_{pivot_sizes_.data + n * kLanes<T>},
        given_sizes_{weights_.data + cols * kLanes<T>} {}

  HWY_INLINE void step(int k) const {
    if (k == 0) scale_system();
    pivot_sizes_.set(k, eliminate<false, T>(a_, n_, k, k + 1, cols_).size);
  }

  /// Substitutes back, and returns the lanes that can be trusted.
  HWY_INLINE Mask<T> finish() const {
    Mask<T> trusted = hn::FirstN(Tag<T>(), kLanes<T>);
    const auto noise = splat<T>(pivot_noise<T>(n_));
    repeat(0, n_, [&](int k) SHOAL_INLINE_LAMBDA {
      trusted = hn::And(trusted, pivot_is_sound<T>(pivot_sizes_.get(k), weights_.get(k), noise));
    });
    repeat(n_, cols_, [&](int j) SHOAL_INLINE_LAMBDA {
      auto weighted_size = hn::Zero(Tag<T>());
      repeat(0, n_, [&](int step) SHOAL_INLINE_LAMBDA {
        const int k = n_ - 1 - step;
        Pack<T> sum = negate(a_.get(k, j));
        // Latest unknown last, so that the next row can start before this one ends.
        repeat(n_ - step, n_, [&](int later) SHOAL_INLINE_LAMBDA {
          const int i = n_ + k - later;
          sum = mul_add(a_.get(k, i), a_.get(i, j), sum);
        });
        const Pack<T> value = mul(sum, a_.get(k, k));  // The diagonal holds -1 / pivot.
        a_.set(k, j, value);
        weighted_size = hn::MulAdd(magnitude(value), weights_.get(k), weighted_size);
      });
      trusted = hn::And(trusted, hn::And(side_is_in_range<T>(given_sizes_.get(j), weights_.get(j)),
                                         solution_is_modest<T>(weighted_size, weights_.get(j))));
    });
    return trusted;
  }

 private:
  HWY_INLINE void scale_system() const {
    const LaneValues<T> scales = pivot_sizes_;
    repeat(n_, cols_, [&](int j) SHOAL_INLINE_LAMBDA {
      auto largest = hn::Zero(Tag<T>());
      repeat(0, n_, [&](int i) SHOAL_INLINE_LAMBDA {
        largest = hn::Max(largest, magnitude(a_.get(i, j)));
      });
      given_sizes_.set(j, largest);
    });
    scale_rows<T>(a_, n_, cols_, scales, weights_);
  }

  Size n_;
  Cols cols_;
  LaneMatrix<T, Cols> a_;
  /// Holds the rows' scales until the first step.
  LaneValues<T> pivot_sizes_;
  /// The largest magnitude in each column after scaling, and in each right-hand side before it.
  LaneValues<T> weights_;
  LaneValues<T> given_sizes_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
