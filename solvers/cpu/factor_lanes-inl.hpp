// LU and Cholesky with one matrix per lane, as groups for eliminate_block().

#if defined(SHOAL_SOLVERS_CPU_FACTOR_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_FACTOR_LANES_INL
#undef SHOAL_SOLVERS_CPU_FACTOR_LANES_INL
#else
#define SHOAL_SOLVERS_CPU_FACTOR_LANES_INL
#endif

#include <array>
#include <limits>

#include "solvers/cpu/solve_lanes-inl.hpp"
#include "solvers/cpu/triangle-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// A group is a matrix, and after it a vector for each row and three more.
inline Index factor_group_packs(int n) { return Index{n} * solve_pitch(n) + n + 3; }

/// Leaves LAPACK's factors and the pivots' rows, or else the determinant.
template <class T, class Size>
class LuGroup {
  using R = Real<T>;

 public:
  HWY_INLINE LuGroup(R* data, Size n, const Recipe& recipe)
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
    Pack<T> product = Pack<T>::all(1);
    Vec<T> total = exponent().get(0);
    repeat(0, n_, [&](int k) SHOAL_INLINE_LAMBDA {
      const Pack<T> pivot = a_.get(k, k);
      trusted = hn::And(trusted, has_reciprocal(pivot, kLeastScaledPivot<T>));
      product = mul(product, select(is_row<T>(pivot_rows().get(k), k), pivot, negate(pivot)));
      if (k % 2 == 0) return;  // Two such pivots cannot take it out of range.
      const Vec<T> factor = unit_scale<T>(magnitude(product));
      product = scale(product, factor);
      total = hn::Sub(total, exponent_of_power(factor));
    });
    product.store(mantissa());
    exponent().set(0, total);
    return trusted;
  }

 private:
  static HWY_INLINE Vec<T> exponent_of_power(Vec<T> power) {
    // The exponent's bits become the last ones of a number whose last place is 1.
    constexpr int kMantissaBits = std::numeric_limits<R>::digits - 1;
    const auto bits =
        hn::ShiftRight<kMantissaBits>(hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), power));
    constexpr R kBase = 1 / kEpsilon<T>;
    return hn::Sub(hn::Or(hn::BitCast(Tag<T>(), bits), splat<T>(kBase)),
                   splat<T>(kBase + (std::numeric_limits<R>::max_exponent - 1)));
  }

  HWY_INLINE void shift() const {
    const Pack<T> alpha = Pack<T>::all(recipe_.alpha.as<T>());
    const Pack<T> beta = Pack<T>::all(recipe_.beta.as<T>());
    repeat(0, n_, [&](int i) SHOAL_INLINE_LAMBDA {
      const Pack<T> diagonal = mul_add(beta, a_.get(i, i), alpha);
      repeat(0, n_, [&](int j) SHOAL_INLINE_LAMBDA { a_.set(i, j, mul(beta, a_.get(i, j))); });
      a_.set(i, i, diagonal);
    });
  }

  HWY_INLINE void scale_to_unit() const {
    auto total = hn::Zero(Tag<T>());
    repeat(0, n_, [&](int i) SHOAL_INLINE_LAMBDA {
      auto largest = magnitude(a_.get(i, 0));
      repeat(1, n_, [&](int j) SHOAL_INLINE_LAMBDA {
        largest = hn::Max(largest, magnitude(a_.get(i, j)));
      });
      const Vec<T> factor = unit_scale<T>(largest);
      repeat(0, n_, [&](int j) SHOAL_INLINE_LAMBDA { a_.set(i, j, scale(a_.get(i, j), factor)); });
      total = hn::Sub(total, exponent_of_power(factor));
    });
    exponent().set(0, total);
  }

  Size n_;
  const Recipe& recipe_;
  LaneMatrix<T, Size> a_;
};

/// Leaves L, or else the inverse. That is Y Y^H, where Y = L^-H grows in the upper triangle.
template <class T, class Size>
class CholeskyGroup {
 public:
  HWY_INLINE CholeskyGroup(Real<T>* data, Size n, const Recipe& recipe)
      : n_(n), inverts_(recipe.inverts()), a_{data, solve_pitch(n)}, given_{a_.at(n, 0)} {}

  HWY_INLINE void step(int k) const {
    given_.set(k, a_.get(k, k).part[0]);
    const auto update = [&]<int Width>(int i, Fixed<Width> width) SHOAL_INLINE_LAMBDA {
      std::array<Pack<T>, Width> sums;
      repeat(0, width, [&](int r) SHOAL_INLINE_LAMBDA { sums[r] = a_.get(i + r, k); });
      for (int j = 0; j < k; ++j) {
        const Pack<T> weight = Pack<T>::load_once(a_.at(k, j));
        repeat(0, width, [&](int r) SHOAL_INLINE_LAMBDA {
          sums[r] = subtract_conjugated(sums[r], a_.get(i + r, j), weight);
        });
      }
      repeat(0, width, [&](int r) SHOAL_INLINE_LAMBDA { a_.set(i + r, k, sums[r]); });
    };
    in_register_chunks<T>(k, n_, update);
    const Vec<T> root = hn::Sqrt(a_.get(k, k).part[0]);
    const Vec<T> reciprocal = hn::Div(splat<T>(1), root);
    repeat(k + 1, n_,
           [&](int i) SHOAL_INLINE_LAMBDA { a_.set(i, k, scale(a_.get(i, k), reciprocal)); });
    a_.set(k, k, real_pack<T>(inverts_ ? reciprocal : root));
    for (int i = 0; i < k; ++i) {
      Pack<T> sum = Pack<T>::all(0);
      if (inverts_) sum = scale(negative_dot(i, k, i, k), reciprocal);
      a_.set(i, k, sum);
    }
  }

  /// A value that is not finite always reaches the diagonal.
  HWY_INLINE Mask<T> finish() const {
    if (inverts_) return square();
    Mask<T> trusted = hn::FirstN(Tag<T>(), kLanes<T>);
    repeat(0, n_, [&](int k) SHOAL_INLINE_LAMBDA {
      const Vec<T> root = a_.get(k, k).part[0];
      trusted = hn::And(trusted, hn::Gt(hn::Mul(root, root),
                                        hn::Mul(given_.get(k), splat<T>(kTrustedMargin<T>))));
    });
    return trusted;
  }

 private:
  /// Minus the product of row i with the conjugate of row j, in columns [first, last).
  [[nodiscard]] HWY_INLINE Pack<T> negative_dot(int i, int j, int first, int last) const {
    Pack<T> sum = Pack<T>::all(0);
    for (int k = first; k < last; ++k) sum = subtract_conjugated(sum, a_.get(i, k), a_.get(j, k));
    return sum;
  }

  [[nodiscard]] HWY_INLINE Mask<T> square() const {
    auto weight = hn::Zero(Tag<T>());
    for (int i = 0; i < n_; ++i) {
      // Column i of Y is not needed after row i of the product.
      for (int j = 0; j < i; ++j) {
        const Pack<T> value = negate(negative_dot(i, j, i, n_));
        a_.set(i, j, value);
        a_.set(j, i, conjugate(value));
      }
      const Vec<T> diagonal = hn::Neg(negative_dot(i, i, i, n_).part[0]);
      a_.set(i, i, real_pack<T>(diagonal));
      weight = hn::MulAdd(hn::Abs(given_.get(i)), diagonal, weight);
    }
    return hn::Lt(weight, splat<T>(1 / kTrustedMargin<T>));
  }

  Size n_;
  bool inverts_;
  LaneMatrix<T, Size> a_;
  /// The diagonal, as it was.
  LaneValues<T> given_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
