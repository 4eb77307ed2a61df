// The sums of a product. Every matmul kernel sums in order of k, and a complex element as four real
// sums, so the choice between them, which depends on strides, never changes a bit.

#if defined(SHOAL_SOLVERS_CPU_PRODUCT_SUM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_PRODUCT_SUM_INL
#undef SHOAL_SOLVERS_CPU_PRODUCT_SUM_INL
#else
#define SHOAL_SOLVERS_CPU_PRODUCT_SUM_INL
#endif

#include <array>

#include "solvers/product.hpp"
#include "src/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// One element per lane.
template <class T>
struct ProductSum {
  /// With the real parts of a, then with its imaginary parts.
  std::array<Pack<T>, kParts<T>> sums;

  HWY_INLINE void clear() {
    repeat(0, Fixed<kParts<T>>(), [&](int q) SHOAL_INLINE_LAMBDA { sums[q] = Pack<T>::all(0); });
  }

  /// Adds a times one part of b.
  HWY_INLINE void add_part(Pack<T> a, Vec<T> b, int part) {
    repeat(0, Fixed<kParts<T>>(), [&](int q) SHOAL_INLINE_LAMBDA {
      sums[q].part[part] = hn::MulAdd(a.part[q], b, sums[q].part[part]);
    });
  }

  HWY_INLINE void add(Pack<T> a, Pack<T> b) {
    repeat(0, Fixed<kParts<T>>(),
           [&](int part) SHOAL_INLINE_LAMBDA { add_part(a, b.part[part], part); });
  }
};

/// Adds a b to a sum whose complex values are (re, im) pairs of lanes, as in memory and in `b`. Its
/// part 0 sums with the real parts of a, and part 1 with the imaginary parts.
template <class T>
HWY_INLINE void add_in_pairs(Pack<T>& sum, const Pack<T>& a, Vec<T> b) {
  sum.part[0] = hn::MulAdd(a.part[0], b, sum.part[0]);
  if constexpr (kIsComplex<T>) sum.part[1] = hn::MulAdd(a.part[1], b, sum.part[1]);
}

/// Applies a product's conjugations, alpha and beta to a sum.
template <class T>
class ProductFinisher {
 public:
  explicit HWY_INLINE ProductFinisher(const Product<T>& p)
      : alpha_(p.alpha),
        beta_(p.beta),
        a_sign_(p.conjugate_a ? -1 : 1),
        b_sign_(p.conjugate_b ? -1 : 1),
        scales_(p.alpha != T{1}),
        accumulates_(p.beta != T{0}) {}

  /// Calls old_value() only if beta is not 0.
  template <class OldValue>
  HWY_INLINE Pack<T> operator()(const ProductSum<T>& sum, const OldValue& old_value) const {
    Pack<T> value = sum.sums[0];
    if constexpr (kIsComplex<T>) {
      const auto& imaginary = sum.sums[1].part;
      value.part = {
          hn::MulAdd(imaginary[1], splat<T>(-a_sign_ * b_sign_), value.part[0]),
          hn::MulAdd(imaginary[0], splat<T>(a_sign_), hn::Mul(value.part[1], splat<T>(b_sign_)))};
    }
    if (scales_) value = mul(value, Pack<T>::all(alpha_));
    if (accumulates_) value = mul_add(old_value(), Pack<T>::all(beta_), value);
    return value;
  }

  /// The same for several sums in pairs.
  template <std::size_t Count, class OldValue>
  HWY_INLINE std::array<Vec<T>, Count> in_pairs(const std::array<Pack<T>, Count>& sums,
                                                const OldValue& old_value) const {
    constexpr Fixed<Count> kEach;
    std::array<Vec<T>, Count> values;
    repeat(0, kEach, [&](int i) SHOAL_INLINE_LAMBDA {
      values[i] = sums[i].part[0];
      if constexpr (kIsComplex<T>) {
        values[i] = hn::MulAdd(swap_pairs(sums[i].part[1]), pairs(-a_sign_ * b_sign_, a_sign_),
                               hn::Mul(values[i], pairs(1, b_sign_)));
      }
    });
    if (scales_) {
      repeat(0, kEach, [&](int i) SHOAL_INLINE_LAMBDA {
        values[i] =
            add_imaginary(values[i], alpha_, hn::Mul(values[i], splat<T>(std::real(alpha_))));
      });
    }
    if (accumulates_) {
      repeat(0, kEach, [&](int i) SHOAL_INLINE_LAMBDA {
        const Vec<T> old = old_value(i);
        values[i] =
            add_imaginary(old, beta_, hn::MulAdd(old, splat<T>(std::real(beta_)), values[i]));
      });
    }
    return values;
  }

  /// Finishes one such vector into the first reals of `target`.
  HWY_INLINE void store_pairs(Pack<T> sum, Partial<Real<T>> reals, Real<T>* target) const {
    const auto old = [&](int) SHOAL_INLINE_LAMBDA { return reals.load(target); };
    reals.store(in_pairs(std::array{sum}, old)[0], target);
  }

 private:
  static HWY_INLINE Vec<T> pairs(Real<T> even, Real<T> odd) {
    return hn::OddEven(splat<T>(odd), splat<T>(even));
  }

  static HWY_INLINE Vec<T> swap_pairs(Vec<T> values) {
    if constexpr (sizeof(Real<T>) == sizeof(float)) {
      return hn::Shuffle2301(values);
    } else {
      return hn::Shuffle01(values);
    }
  }

  /// Adds what `factor`'s imaginary part contributes to factor * values.
  static HWY_INLINE Vec<T> add_imaginary(Vec<T> values, T factor, Vec<T> sum) {
    if constexpr (kIsComplex<T>) {
      return hn::MulAdd(swap_pairs(values), pairs(-factor.imag(), factor.imag()), sum);
    } else {
      return sum;
    }
  }

  T alpha_;
  T beta_;
  Real<T> a_sign_;
  Real<T> b_sign_;
  bool scales_;
  bool accumulates_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
