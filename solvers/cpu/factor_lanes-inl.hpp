// LU, Cholesky and condition numbers with one matrix per lane, as groups for eliminate_block().

#if defined(SHOAL_SOLVERS_CPU_FACTOR_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_FACTOR_LANES_INL
#undef SHOAL_SOLVERS_CPU_FACTOR_LANES_INL
#else
#define SHOAL_SOLVERS_CPU_FACTOR_LANES_INL
#endif

#include <algorithm>
#include <array>
#include <limits>

#include "solvers/cpu/inverse_lanes-inl.hpp"
#include "solvers/cpu/solve_lanes-inl.hpp"
#include "solvers/cpu/triangle-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// A group is a matrix, and after it a vector for each row and three more.
inline Index factor_group_packs(int n) { return Index{n} * solve_pitch(n) + n + 3; }

template <class T>
HWY_NOINLINE Mask<T> has_cancelled_pivot(LaneMatrix<T> upper, int n) {
  Mask<T> any = hn::FirstN(Tag<T>(), 0);
  for (int k = 1; k < n; ++k) {
    auto weight = hn::Zero(Tag<T>());
    for (int i = 0; i < k; ++i) weight = hn::Max(weight, magnitude(upper.get(i, k)));
    any = hn::Or(any,
                 hn::Lt(magnitude(upper.get(k, k)), hn::Mul(weight, splat<T>(kCancelledPivot<T>))));
  }
  return any;
}

/// Leaves LAPACK's factors and the pivots' rows, or else the determinant.
template <class T, class Size>
class LuGroup {
  using R = Real<T>;

 public:
  HWY_INLINE LuGroup(R* data, Size n, const Recipe& recipe, Prefetch&)
      : n_(n), recipe_(recipe), a_{data, solve_pitch(n)} {}

  [[nodiscard]] HWY_INLINE R* mantissa() const { return a_.at(n_, 0); }
  [[nodiscard]] HWY_INLINE LaneValues<T> exponent() const { return {a_.at(n_, 1)}; }
  [[nodiscard]] HWY_INLINE LaneValues<T> pivot_rows() const { return {a_.at(n_, 2)}; }

  HWY_INLINE void step(int k) const {
    if (k == 0 && recipe_.shifts) shift();
    if (k == 0 && recipe_.finds_determinant()) scale_to_unit();
    const LanePivot<T> pivot = eliminate<false, T>(a_, n_, k, k + 1, n_);
    a_.set(k, k, pivot.value);
    pivot_rows().set(k, pivot.row);
    if (recipe_.finds_determinant()) return;
    repeat(k + 1, n_, [&](int i) SHOAL_INLINE_LAMBDA { a_.set(i, k, negate(a_.get(i, k))); });
    if (k + 1 < n_) exchange_rows<T>(a_, n_, k, pivot.row, k);
  }

  /// A value that is not finite always reaches a pivot.
  HWY_INLINE Mask<T> finish() const {
    Mask<T> trusted = hn::FirstN(Tag<T>(), kLanes<T>);
    if (!recipe_.finds_determinant()) {
      repeat(0, n_, [&](int k) SHOAL_INLINE_LAMBDA {
        trusted = hn::And(trusted, has_reciprocal(a_.get(k, k)));
      });
      return trusted;
    }
    LaneProduct<T> product{.exponent = exponent().get(0)};
    auto least = hn::Inf(Tag<T>());
    repeat(0, n_, [&](int k) SHOAL_INLINE_LAMBDA {
      const Pack<T> pivot = a_.get(k, k);
      trusted = hn::And(trusted, has_reciprocal(pivot, kLeastScaledPivot<T>));
      least = hn::Min(least, magnitude(pivot));
      product.mantissa =
          mul(product.mantissa, select(is_row<T>(pivot_rows().get(k), k), pivot, negate(pivot)));
      if ((n_ - k) % 2 == 1) product.normalise();  // Two such pivots cannot take it out of range.
    });
    product.mantissa.store(mantissa());
    exponent().set(0, product.exponent);
    // Scaled rows reach 4 at most.
    if (const auto small = hn::Lt(least, splat<T>(4 * kCancelledPivot<T>));
        HWY_UNLIKELY(!hn::AllFalse(Tag<T>(), small))) {
      trusted =
          hn::AndNot(hn::And(small, has_cancelled_pivot<T>({a_.data, a_.pitch}, n_)), trusted);
    }
    return hn::And(trusted, hn::IsFinite(product.exponent));
  }

  /// After finish(): writes the determinants of all lanes, and returns true, if all are in range.
  HWY_INLINE bool store_determinants(T* to) const {
    using Limits = std::numeric_limits<R>;
    const Vec<T> exponents = exponent().get(0);
    if (!hn::AllTrue(Tag<T>(), hn::Lt(hn::Abs(exponents), splat<T>(Limits::max_exponent - 3))))
      return false;
    // The sum has the biased exponent in its last bits.
    const Vec<T> biased =
        hn::Add(exponents, splat<T>(1 / kEpsilon<T> + (Limits::max_exponent - 1)));
    const auto power =
        hn::ShiftLeft<Limits::digits - 1>(hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), biased));
    scale(Pack<T>::load(mantissa()), hn::BitCast(Tag<T>(), power)).store_elements(to);
    return true;
  }

 private:
  HWY_INLINE void shift() const {
    const Pack<T> alpha = Pack<T>::all(recipe_.alpha.as<T>());
    const Pack<T> beta = Pack<T>::all(recipe_.beta.as<T>());
    repeat(0, n_, [&](int i) SHOAL_INLINE_LAMBDA {
      const Pack<T> diagonal = mul_add(beta, a_.get(i, i), alpha);
      repeat(0, n_, [&](int j) SHOAL_INLINE_LAMBDA { a_.set(i, j, mul(beta, a_.get(i, j))); });
      a_.set(i, i, diagonal);
    });
  }

  /// Keeps the exponent that makes up for the scales, or infinity if one has underflowed.
  HWY_INLINE void scale_to_unit() const {
    const LaneValues<T> scales = pivot_rows();  // Those come later.
    scale_rows<T>(a_, n_, n_, scales, NoWeights());
    LaneProduct<T> product{};
    auto least = hn::Inf(Tag<T>());
    repeat(0, n_, [&](int i) SHOAL_INLINE_LAMBDA {
      product.divide_by_power(scales.get(i));
      least = hn::Min(least, scales.get(i));
    });
    const auto is_lost = hn::Lt(least, splat<T>(std::numeric_limits<R>::min()));
    exponent().set(0, hn::IfThenElse(is_lost, hn::Inf(Tag<T>()), product.exponent));
  }

  Size n_;
  const Recipe& recipe_;
  LaneMatrix<T, Size> a_;
};

/// Replaces L, whose diagonal holds reciprocals, with the inverse of L L^H. That is Y Y^H, where
/// Y = L^-H grows in the upper triangle. Returns the lanes that can be trusted.
template <class T>
HWY_NOINLINE Mask<T> invert_from_factor(int n, const LaneMatrix<T> a, const LaneValues<T> given,
                                        Prefetch& prefetch) {
  // Minus the products of some rows from i on with the conjugate of row j, in columns
  // [first, last). With `staggered`, each row starts one column later than the one before.
  const auto negative_dots = [&]<int Count>(int i, Fixed<Count> count, int j, int first, int last,
                                            bool staggered) SHOAL_INLINE_LAMBDA {
    std::array<Pack<T>, Count> sums;
    sums.fill(Pack<T>::all(0));
    const auto add_terms = [&](int k, int rows) SHOAL_INLINE_LAMBDA {
      const Pack<T> weight = Pack<T>::load_once(a.at(j, k));
      repeat(0, count, [&](int r) SHOAL_INLINE_LAMBDA {
        if (r < rows) sums[r] = subtract_conjugated(sums[r], a.get(i + r, k), weight);
      });
    };
    if (staggered)
      repeat(1, count, [&](int rows) SHOAL_INLINE_LAMBDA { add_terms(first++, rows); });
    for (int k = first; k < last; ++k) add_terms(k, Count);
    return sums;
  };
  for (int k = 1; k < n; ++k) {
    const Vec<T> reciprocal = a.get(k, k).part[0];
    in_chunks<4>(0, k, [&](int i, auto count) SHOAL_INLINE_LAMBDA {
      const auto sums = negative_dots(i, count, k, i, k, true);
      repeat(0, count,
             [&](int r) SHOAL_INLINE_LAMBDA { a.set(i + r, k, scale(sums[r], reciprocal)); });
    });
    prefetch.tick();
  }
  auto weight = hn::Zero(Tag<T>());
  for (int k = 0; k < n; ++k) {
    // Column k of Y is not needed after column k of the product.
    in_chunks<4>(0, k + 1, [&](int i, auto count) SHOAL_INLINE_LAMBDA {
      const auto sums = negative_dots(i, count, k, k, n, false);
      repeat(0, count, [&](int r) SHOAL_INLINE_LAMBDA {
        a.set(i + r, k, negate(sums[r]));
        a.set(k, i + r, conjugate(negate(sums[r])));
      });
    });
    const Vec<T> diagonal = a.get(k, k).part[0];
    a.set(k, k, real_pack<T>(diagonal));
    weight = hn::MulAdd(hn::Abs(given.get(k)), diagonal, weight);
    prefetch.tick();
  }
  return hn::Lt(weight, splat<T>(1 / kTrustedMargin<T>));
}

/// Leaves L, or else the inverse.
template <class T, class Size>
class CholeskyGroup {
  /// It works on squares of this size in registers. Only the first columns may be fewer.
  static constexpr int kSide = (kRegisters == 32 ? 4 : 3) - (kIsComplex<T> ? 1 : 0);
  using Reciprocals = std::array<Vec<T>, kSide>;

 public:
  HWY_INLINE CholeskyGroup(Real<T>* data, Size n, const Recipe& recipe, Prefetch& prefetch)
      : n_(n),
        inverts_(recipe.inverts()),
        a_{data, solve_pitch(n)},
        given_{a_.at(n, 0)},
        prefetch_(prefetch) {}

  /// One pack stands for the whole upper triangle. It is zero after finish().
  static Index upper_pack(int n) { return factor_group_packs(n) - 1; }

  HWY_INLINE void step(int k) const {
    if (k > 0 && (n_ - k) % kSide != 0) return;
    const int width = k > 0 ? kSide : (n_ - 1) % kSide + 1;
    Reciprocals reciprocals = {};
    factor_square<true>(k, k, width, reciprocals);
    for (int i = k + width; i < n_; i += kSide) {
      factor_square<false>(i, k, width, reciprocals);
      if (!is_streamed<T>(n_)) prefetch_.tick();
    }
  }

  /// A value that is not finite always reaches the diagonal.
  HWY_INLINE Mask<T> finish() const {
    if (inverts_) return invert_from_factor<T>(n_, {a_.data, a_.pitch}, given_, prefetch_);
    Pack<T>::all(0).store(a_.at(0, upper_pack(n_)));
    Mask<T> trusted = hn::FirstN(Tag<T>(), kLanes<T>);
    repeat(0, n_, [&](int k) SHOAL_INLINE_LAMBDA {
      const Vec<T> root = a_.get(k, k).part[0];
      trusted = hn::And(trusted, hn::Gt(hn::Mul(root, root),
                                        hn::Mul(given_.get(k), splat<T>(kTrustedMargin<T>))));
    });
    return trusted;
  }

 private:
  /// Finishes the square from row i and column k. Past `width` columns the last is repeated, and
  /// not stored.
  template <bool Diagonal>
  HWY_INLINE void factor_square(int i, int k, int width, Reciprocals& reciprocals) const {
    const auto each = [](int first, const auto& body)
                          SHOAL_INLINE_LAMBDA { repeat(first, Fixed<kSide>(), body); };
    const auto column = [&](int c) SHOAL_INLINE_LAMBDA { return k + std::min(c, width - 1); };
    std::array<std::array<Pack<T>, kSide>, kSide> sums;
    each(0, [&](int c) SHOAL_INLINE_LAMBDA {
      each(Diagonal ? c : 0, [&](int r) SHOAL_INLINE_LAMBDA {
        sums[r][c] = a_.get(Diagonal ? column(r) : i + r, column(c));
      });
    });
    for (int j = 0; j < k; ++j) {
      std::array<Pack<T>, kSide> weights;
      each(0, [&](int c) SHOAL_INLINE_LAMBDA { weights[c] = Pack<T>::load_once(a_.at(k + c, j)); });
      each(0, [&](int r) SHOAL_INLINE_LAMBDA {
        const Pack<T> value = Diagonal ? weights[r] : Pack<T>::load_once(a_.at(i + r, j));
        each(0, [&](int c) SHOAL_INLINE_LAMBDA {
          if (!Diagonal || c <= r) sums[r][c] = subtract_conjugated(sums[r][c], value, weights[c]);
        });
      });
    }
    each(0, [&](int c) SHOAL_INLINE_LAMBDA {
      if (c >= width) return;
      if constexpr (Diagonal) {
        given_.set(k + c, a_.get(k + c, k + c).part[0]);
        const Vec<T> root = hn::Sqrt(sums[c][c].part[0]);
        reciprocals[c] = hn::Div(splat<T>(1), root);
        a_.set(k + c, k + c, real_pack<T>(inverts_ ? reciprocals[c] : root));
      }
      each(Diagonal ? c + 1 : 0, [&](int r) SHOAL_INLINE_LAMBDA {
        sums[r][c] = scale(sums[r][c], reciprocals[c]);
        if (!Diagonal || r < width) a_.set(i + r, k + c, sums[r][c]);
      });
      each(c + 1, [&](int later) SHOAL_INLINE_LAMBDA {
        const Pack<T> weight = Diagonal ? sums[later][c] : a_.get(column(later), k + c);
        each(Diagonal ? later : 0, [&](int r) SHOAL_INLINE_LAMBDA {
          sums[r][later] = subtract_conjugated(sums[r][later], sums[r][c], weight);
        });
      });
    });
  }

  Size n_;
  bool inverts_;
  LaneMatrix<T, Size> a_;
  /// The diagonal, as it was.
  LaneValues<T> given_;
  Prefetch& prefetch_;
};

/// Leaves the condition number, from the inverse.
template <class T, class Size>
class ConditionGroup {
 public:
  static Index packs(int n) { return InverseGroup<T, Size>::packs(n) + 1; }

  HWY_INLINE ConditionGroup(Real<T>* data, Size n, const Recipe&, Prefetch&)
      : n_(n), a_{data, n + 1}, inverse_(data, n) {}

  [[nodiscard]] HWY_INLINE LaneValues<T> result() const { return {a_.at(0, packs(n_) - 1)}; }

  HWY_INLINE void step(int k) const {
    if (k == 0) result().set(0, one_norm(a_));
    inverse_.step(k);
  }

  HWY_INLINE Mask<T> finish() const {
    const Mask<T> trusted = inverse_.finish();
    const Vec<T> norm = result().get(0);
    const Vec<T> inverse_norm = one_norm(a_.from_column(n_));
    result().set(0, hn::Max(hn::Mul(norm, inverse_norm), splat<T>(1)));
    return hn::And(trusted, hn::And(is_moderate_norm<T>(norm), is_moderate_norm<T>(inverse_norm)));
  }

 private:
  [[nodiscard]] HWY_INLINE Vec<T> one_norm(const LaneMatrix<T> a) const {
    auto largest = hn::Zero(Tag<T>());
    for (int j = 0; j < n_; ++j) {
      Vec<T> sum = moduli(a.get(0, j));
      for (int i = 1; i < n_; ++i) sum = hn::Add(sum, moduli(a.get(i, j)));
      largest = hn::Max(largest, sum);
    }
    return largest;
  }

  Size n_;
  LaneMatrix<T> a_;
  InverseGroup<T, Size> inverse_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
