// The screens by which a fast kernel vouches for its result. A matrix that fails one is handed to
// the careful path. NaN fails them all.
//
// They see the matrix after row scaling. A column's weight is its largest magnitude there, which
// makes them blind to the scale of the columns too.

#if defined(SHOAL_SOLVERS_CPU_SCREEN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_SCREEN_INL
#undef SHOAL_SOLVERS_CPU_SCREEN_INL
#else
#define SHOAL_SOLVERS_CPU_SCREEN_INL
#endif

#include "solvers/screen.hpp"
#include "src/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// `size` is the sum of |x_ij|, and `row_scales` the sum of the factors that its columns still get.
template <class T>
HWY_INLINE Mask<T> inverse_is_in_range(Vec<T> size, Vec<T> row_scales) {
  return hn::Lt(hn::MulAdd(size, row_scales, size), splat<T>(1 / kTiny<T>));
}

/// `weighted_size` is the sum of weight_i |x_ij|, which bounds the sum in the test of singularity.
template <class T>
HWY_INLINE Mask<T> inverse_is_modest(Vec<T> weighted_size) {
  return hn::Lt(weighted_size, splat<T>(8 * kTrustedCondition<T>));
}

template <class T>
HWY_INLINE Mask<T> pivot_is_sound(Vec<T> pivot_size, Vec<T> weight, Vec<T> noise) {
  return hn::And(hn::Gt(pivot_size, hn::MulAdd(weight, noise, splat<T>(kTiny<T>))),
                 hn::Lt(pivot_size, splat<T>(1 / kTiny<T>)));
}

/// From the largest |b_i| of one right-hand side, before and after row scaling.
template <class T>
HWY_INLINE Mask<T> side_is_in_range(Vec<T> given, Vec<T> scaled) {
  return hn::Or(hn::Gt(scaled, splat<T>(kTiny<T>)), hn::Eq(given, hn::Zero(Tag<T>())));
}

/// `weighted_size` is the sum of weight_i |x_i|, and `side` the largest scaled |b_i|.
template <class T>
HWY_INLINE Mask<T> solution_is_modest(Vec<T> weighted_size, Vec<T> side) {
  // As a difference, so that two infinities fail.
  return hn::Le(hn::NegMulAdd(side, splat<T>(kTrustedCondition<T>), weighted_size),
                hn::Zero(Tag<T>()));
}

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
