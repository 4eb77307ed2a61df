// The numbers of solvers/spectral/ on a CPU: one problem in each SIMD lane, and a team of one.

#if defined(SHOAL_SOLVERS_CPU_LANE_NUMBERS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_LANE_NUMBERS_INL
#undef SHOAL_SOLVERS_CPU_LANE_NUMBERS_INL
#else
#define SHOAL_SOLVERS_CPU_LANE_NUMBERS_INL
#endif

#include "src/cpu/lanes-inl.hpp"
#include "src/team.hpp"

#define SHOAL_NUMBERS_NAMESPACE shoal::cpu::HWY_NAMESPACE::numbers
#define SHOAL_STEP HWY_INLINE
#define SHOAL_STAGE HWY_NOINLINE
#define SHOAL_UNROLL _Pragma("GCC unroll 8")

HWY_BEFORE_NAMESPACE();
namespace SHOAL_NUMBERS_NAMESPACE {

template <class T>
using Number = Pack<T>;
template <class R>
using Values = LaneValues<R>;

/// The rows or columns that an inner loop takes at once. Only a team of one takes several.
template <class T>
inline constexpr int kStrip = kLanes<T> == 1 ? 1 : 4;

// clang-format off
template <class V> HWY_INLINE V absolute(V a) { return hn::Abs(a); }
template <class V> HWY_INLINE V root(V a) { return hn::Sqrt(a); }
template <class V> HWY_INLINE V larger(V a, V b) { return hn::Max(a, b); }
template <class V> HWY_INLINE V fused(V a, V b, V c) { return hn::MulAdd(a, b, c); }
template <class V> HWY_INLINE V less_product(V c, V a, V b) { return hn::NegMulAdd(a, b, c); }
template <class M, class V> HWY_INLINE V pick(M m, V a, V b) { return hn::IfThenElse(m, a, b); }
template <class M> HWY_INLINE M both(M a, M b) { return hn::And(a, b); }
template <class M> HWY_INLINE M unless(M excluded, M a) { return hn::AndNot(excluded, a); }
template <class T> HWY_INLINE bool anywhere(Mask<T> m) { return !hn::AllFalse(Tag<T>(), m); }
template <class V> HWY_INLINE V total(const Solo&, V own) { return own; }
template <class V> HWY_INLINE V greatest(const Solo&, V own) { return own; }
template <class T> HWY_INLINE Pack<T> load_number(const Real<T>* at) { return Pack<T>::load(at); }
template <class T> HWY_INLINE void store_number(Pack<T> a, Real<T>* at) { a.store(at); }
template <class T> HWY_INLINE Vec<T> real_part(Pack<T> a) { return a.part[0]; }
// clang-format on

template <class R>
HWY_INLINE R lowest_lane(Vec<R> a) {
  return hn::GetLane(hn::MinOfLanes(Tag<R>(), a));
}

template <class R>
HWY_INLINE R highest_lane(Vec<R> a) {
  return hn::GetLane(hn::MaxOfLanes(Tag<R>(), a));
}

template <class T>
HWY_INLINE Vec<T> imaginary_part(Pack<T> a) {
  return kIsComplex<T> ? a.part.back() : splat<T>(0);
}

template <class T>
HWY_INLINE Pack<T> from_real(Vec<T> a) {
  return Pack<T>::of([&](int p) SHOAL_INLINE_LAMBDA { return p == 0 ? a : splat<T>(0); });
}

template <class T>
HWY_INLINE Pack<T> conjugate(Pack<T> a) {
  if constexpr (kIsComplex<T>) a.part[1] = hn::Neg(a.part[1]);
  return a;
}

template <class T>
HWY_INLINE Pack<T> plus(Pack<T> a, Pack<T> b) {
  return Pack<T>::of([&](int p) SHOAL_INLINE_LAMBDA { return a.part[p] + b.part[p]; });
}

template <class T>
HWY_INLINE Pack<T> divided(Pack<T> a, Vec<T> divisor) {
  return Pack<T>::of([&](int p) SHOAL_INLINE_LAMBDA { return a.part[p] / divisor; });
}

/// a + b factor.
template <class T>
HWY_INLINE Pack<T> add_scaled(Pack<T> a, Pack<T> b, Vec<T> factor) {
  return Pack<T>::of([&](int p)
                         SHOAL_INLINE_LAMBDA { return fused(b.part[p], factor, a.part[p]); });
}

/// a - b factor.
template <class T>
HWY_INLINE Pack<T> subtract_scaled(Pack<T> a, Pack<T> b, Vec<T> factor) {
  return Pack<T>::of(
      [&](int p) SHOAL_INLINE_LAMBDA { return less_product(a.part[p], b.part[p], factor); });
}

}  // namespace SHOAL_NUMBERS_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
