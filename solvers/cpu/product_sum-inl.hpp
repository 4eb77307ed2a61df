// One element of a product per lane. Every matmul kernel sums in order of k, and a complex element
// as four real sums, so the choice between them, which depends on strides, never changes a bit.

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

 private:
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
