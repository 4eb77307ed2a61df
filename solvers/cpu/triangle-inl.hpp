// Arithmetic on packs that the kernels for triangular factors share.

#if defined(SHOAL_SOLVERS_CPU_TRIANGLE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_TRIANGLE_INL
#undef SHOAL_SOLVERS_CPU_TRIANGLE_INL
#else
#define SHOAL_SOLVERS_CPU_TRIANGLE_INL
#endif

#include <array>
#include <limits>
#include <type_traits>
#include <utility>

#include "solvers/cpu/lane_elimination-inl.hpp"
#include "solvers/recipe.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

template <class T>
HWY_INLINE Pack<T> conjugate(Pack<T> a) {
  if constexpr (kIsComplex<T>) a.part[1] = hn::Neg(a.part[1]);
  return a;
}

template <class T>
HWY_INLINE Pack<T> real_pack(Vec<T> real) {
  return Pack<T>::of([&](int p) SHOAL_INLINE_LAMBDA { return p == 0 ? real : hn::Zero(Tag<T>()); });
}

/// c - a b, or c - a conj(b).
template <bool Conjugate, class T>
HWY_INLINE Pack<T> subtract_product(Pack<T> c, Pack<T> a, Pack<T> b) {
  c.part[0] = hn::NegMulAdd(a.part[0], b.part[0], c.part[0]);
  if constexpr (kIsComplex<T>) {
    c.part[1] = hn::NegMulAdd(a.part[1], b.part[0], c.part[1]);
    if constexpr (Conjugate) {
      c.part[0] = hn::NegMulAdd(a.part[1], b.part[1], c.part[0]);
      c.part[1] = hn::MulAdd(a.part[0], b.part[1], c.part[1]);
    } else {
      c.part[0] = hn::MulAdd(a.part[1], b.part[1], c.part[0]);
      c.part[1] = hn::NegMulAdd(a.part[0], b.part[1], c.part[1]);
    }
  }
  return c;
}

template <class T>
HWY_INLINE Pack<T> subtract_conjugated(Pack<T> c, Pack<T> a, Pack<T> b) {
  return subtract_product<true>(c, a, b);
}

template <class T>
HWY_INLINE Pack<T> reciprocal_of(Pack<T> a) {
  if constexpr (kIsComplex<T>) return negate(negative_reciprocal(a));
  return real_pack<T>(hn::Div(splat<T>(1), a.part[0]));
}

/// Gives each lane the value of the lane that it names.
template <class T>
HWY_INLINE Pack<T> spread(Pack<T> a, hn::Vec<hn::RebindToSigned<Tag<T>>> lane) {
  const auto source = hn::IndicesFromVec(Tag<T>(), lane);
  return Pack<T>::of([&](int p)
                         SHOAL_INLINE_LAMBDA { return hn::TableLookupLanes(a.part[p], source); });
}

template <class T>
HWY_INLINE Pack<T> spread(Pack<T> a, int lane) {
  return spread(a, hn::Set(hn::RebindToSigned<Tag<T>>(), lane));
}

/// Calls body(n), with a Fixed n where a loop's overhead would rival the cost of memory.
template <class T, class Body>
HWY_INLINE void with_tiny_size(int n, const Body& body) {
  if constexpr (kMaxUnrolledSize<T> > kMaxStreamingSize) {
    if (n >= 2 && n <= kMaxStreamingSize) {
      with_fixed<kMaxStreamingSize - 1>(
          n - 1, [&](auto less) SHOAL_INLINE_LAMBDA { body(plus<1>(less)); });
      return;
    }
  }
  body(n);
}

/// Exchanges row k with each lane's `row`, which is not above it, in the first `cols` columns.
template <class T, class Matrix, class Size, class Cols>
HWY_INLINE void exchange_rows(const Matrix a, Size n, int k, Vec<T> row, Cols cols) {
  const auto exchange = [&]<int Width>(int j, Fixed<Width> width) SHOAL_INLINE_LAMBDA {
    std::array<Pack<T>, Width> displaced;
    std::array<Pack<T>, Width> chosen;
    repeat(0, width,
           [&](int c) SHOAL_INLINE_LAMBDA { chosen[c] = displaced[c] = a.get(k, j + c); });
    repeat(k + 1, n, [&](int i) SHOAL_INLINE_LAMBDA {
      const auto here = is_row<T>(row, i);
      repeat(0, width, [&](int c) SHOAL_INLINE_LAMBDA {
        const Pack<T> value = Pack<T>::load_once(a.at(i, j + c));
        chosen[c] = select(here, value, chosen[c]);
        a.set(i, j + c, select(here, displaced[c], value));
      });
    });
    repeat(0, width, [&](int c) SHOAL_INLINE_LAMBDA { a.set(k, j + c, chosen[c]); });
  };
  if constexpr (std::is_integral_v<Size> && std::is_integral_v<Cols>) {
    in_chunks<4>(0, cols, exchange);
  } else {  // With a Fixed n, there are at most n columns.
    repeat(0, std::get<std::is_integral_v<Cols> ? 0 : 1>(std::pair(n, cols)),
           [&](int j) SHOAL_INLINE_LAMBDA {
             if (j < cols) exchange(j, Fixed<1>());
           });
  }
}

/// Stays zero for as long as all that it has seen is finite.
template <class T>
HWY_INLINE Vec<T> watch_finite(Vec<T> watch, Pack<T> seen) {
  return hn::MulAdd(magnitude(seen), hn::Zero(Tag<T>()), watch);
}

/// Whether a value is finite, and has a reciprocal of full precision.
template <class T>
HWY_INLINE Mask<T> has_reciprocal(Pack<T> value,
                                  Real<T> least = 4 * std::numeric_limits<Real<T>>::min()) {
  return hn::And(hn::Gt(magnitude(value), splat<T>(least)),
                 hn::Lt(magnitude(value), splat<T>(1 / least)));
}

/// A determinant's pivot that is smaller than this, beside the rest of its column, has lost many
/// digits, and two such would lose most. The scaling may be to blame, so the careful path looks for
/// a better one.
template <class T>
inline constexpr Real<T> kCancelledPivot = sizeof(Real<T>) == sizeof(float) ? 0x1p-10 : 0x1p-16;

/// With rows scaled to about 1, underflow cannot have touched a determinant's pivot of this size.
template <class T>
inline constexpr Real<T> kLeastScaledPivot = sizeof(Real<T>) == sizeof(float) ? 0x1p-40 : 0x1p-400;

template <class T>
HWY_INLINE Vec<T> moduli(Pack<T> a) {
  if constexpr (kIsComplex<T>) {
    return hn::Sqrt(hn::MulAdd(a.part[0], a.part[0], hn::Mul(a.part[1], a.part[1])));
  } else {
    return hn::Abs(a.part[0]);
  }
}

/// Whether no square that matters can have left the range in the moduli() of a norm.
template <class T>
HWY_INLINE Mask<T> is_moderate_norm(Vec<T> norm) {
  constexpr Real<T> kLeast = sizeof(Real<T>) == sizeof(float) ? 0x1p-40 : 0x1p-400;
  return has_reciprocal<Real<T>>({norm}, kIsComplex<T> ? kLeast : kTiny<T>);
}

/// A product in each lane, as mantissa 2^exponent.
/// Initialise it with braces: an implicit constructor is not compiled for the instruction set.
template <class T>
struct LaneProduct {
  Pack<T> mantissa = Pack<T>::all(1);
  Vec<T> exponent = hn::Zero(Tag<T>());

  /// Makes up for a power of two by which a factor was multiplied.
  HWY_INLINE void divide_by_power(Vec<T> power) {
    // The exponent's bits become the last ones of a number whose last place is 1.
    using Limits = std::numeric_limits<Real<T>>;
    const auto bits =
        hn::ShiftRight<Limits::digits - 1>(hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), power));
    constexpr Real<T> kBase = 1 / kEpsilon<T>;
    exponent = hn::Sub(exponent, hn::Sub(hn::Or(hn::BitCast(Tag<T>(), bits), splat<T>(kBase)),
                                         splat<T>(kBase + (Limits::max_exponent - 1))));
  }

  /// Takes the mantissa's magnitude into [2, 4).
  HWY_INLINE void normalise() {
    const Vec<T> power = unit_scale<T>(magnitude(mantissa));
    mantissa = scale(mantissa, power);
    divide_by_power(power);
  }
};

/// Stricter than the careful path's, so that rounding cannot make the two disagree.
template <class T>
inline constexpr Real<T> kTrustedMargin = 2 * kDefiniteMargin<T>;

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
