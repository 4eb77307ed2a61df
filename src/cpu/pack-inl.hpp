// Real and complex arithmetic on SIMD registers, so that each kernel is written once for all
// dtypes. Like every -inl.hpp file, this is included once per instruction set.

#if defined(SHOAL_SRC_CPU_PACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SRC_CPU_PACK_INL
#undef SHOAL_SRC_CPU_PACK_INL
#else
#define SHOAL_SRC_CPU_PACK_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <complex>
#include <limits>
#include <type_traits>

#include "src/scalar.hpp"

#undef SHOAL_INLINE_LAMBDA
#define SHOAL_INLINE_LAMBDA __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

namespace hn {
using namespace hwy::HWY_NAMESPACE;
#if HWY_TARGET == HWY_SCALAR
// One lane has nothing to shuffle, but the branches that it discards must still parse.
void Combine(), ConcatEven(), ConcatOdd(), InterleaveLower(), InterleaveUpper(), Shuffle01(),
    Shuffle2301(), UpperHalf();
#endif
}  // namespace hn

template <class T>
using Tag = hn::ScalableTag<Real<T>>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
using Mask = hn::Mask<Tag<T>>;

template <class T>
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Tag<T>()));

inline constexpr int kRegisters = HWY_ARCH_X86 && HWY_TARGET != HWY_AVX3 ? 16 : 32;

/// A size that is known at compile time. It converts to int, so one kernel takes either.
template <int N>
using Fixed = std::integral_constant<int, N>;

/// Calls body(i) for i in [first, last), unrolled if `last` is Fixed.
template <class Size, class Body>
HWY_INLINE void repeat(int first, Size last, const Body& body) {
  if constexpr (std::is_integral_v<Size>) {
    for (int i = first; i < last; ++i) body(i);
  } else {
#pragma GCC unroll 32
    for (int i = 0; i < Size::value; ++i) {
      if (i >= first) body(i);
    }
  }
}

/// Calls body(Fixed<size>()), for a size in [1, Most].
template <int Most, class Body>
HWY_INLINE decltype(auto) with_fixed(int size, const Body& body) {
  if constexpr (Most > 1) {
    if (size < Most) return with_fixed<Most - 1>(size, body);
  }
  return body(Fixed<Most>());
}

/// Covers [first, last) with calls of body(start, Fixed<width>()), none wider than Most.
template <int Most, class Body>
HWY_INLINE void in_chunks(int first, int last, const Body& body) {
  for (; first + Most <= last; first += Most) body(first, Fixed<Most>());
  if constexpr (Most > 1) {
    if (first < last) {
      with_fixed<Most - 1>(last - first,
                           [&](auto width) SHOAL_INLINE_LAMBDA { body(first, width); });
    }
  }
}

template <class T>
HWY_INLINE auto* reals(T* elements) {
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const Real<T>, Real<T>>*>(
      elements);
}

template <class T>
HWY_INLINE Vec<T> splat(std::type_identity_t<Real<T>> value) {
  return hn::Set(Tag<T>(), value);
}

/// Keeps a loaded value in a register. Otherwise GCC loads it again at each use.
template <class V>
HWY_INLINE V held(V value) {
#if HWY_TARGET <= HWY_AVX2
  asm("" : "+v"(value.raw));
#endif
  return value;
}

/// Moves the first `count` reals of a vector, and touches no memory past them.
template <class R>
struct Partial {
  static HWY_INLINE Partial first(Index count) { return {hn::FirstN(Tag<R>(), count), count}; }

  /// The other lanes are zero.
  HWY_INLINE Vec<R> load(const R* from) const {
#if HWY_TARGET <= HWY_AVX2
    return hn::MaskedLoad(mask, Tag<R>(), from);
#else
    HWY_ALIGN std::array<R, kLanes<R>> lanes = {};
    std::copy_n(from, count, lanes.data());
    return hn::Load(Tag<R>(), lanes.data());
#endif
  }

  HWY_INLINE void store(Vec<R> values, R* to) const {
#if HWY_TARGET <= HWY_AVX2
    hn::BlendedStore(values, mask, Tag<R>(), to);
#else
    HWY_ALIGN std::array<R, kLanes<R>> lanes;
    hn::Store(values, Tag<R>(), lanes.data());
    std::copy_n(lanes.data(), count, to);
#endif
  }

  Mask<R> mask;
  Index count;
};

/// One T per lane. In memory, the imaginary parts follow the real ones as a second vector.
template <class T>
struct Pack {
  /// Reals from one pack in memory to the next.
  static constexpr Index kSize = Index{kLanes<T>} * kParts<T>;

  std::array<Vec<T>, kParts<T>> part;

  /// The pack whose part p is make(p).
  template <class Make>
  static HWY_INLINE Pack of(const Make& make) {
    if constexpr (kIsComplex<T>) {
      return {{make(0), make(1)}};
    } else {
      return {{make(0)}};
    }
  }

  static HWY_INLINE Pack load(const Real<T>* from) {
    return of([&](Index p)
                  SHOAL_INLINE_LAMBDA { return hn::Load(Tag<T>(), from + p * kLanes<T>); });
  }

  /// The same, for a value that is used several times.
  static HWY_INLINE Pack load_once(const Real<T>* from) {
    return of([&](int p) SHOAL_INLINE_LAMBDA { return held(load(from).part[p]); });
  }

  /// One lane of a pack in memory, in every lane.
  static HWY_INLINE Pack broadcast(const Real<T>* lane) {
    return of([&](Index p) SHOAL_INLINE_LAMBDA { return splat<T>(lane[p * kLanes<T>]); });
  }

  static HWY_INLINE Pack all(T value) {
    return of([&](int p) SHOAL_INLINE_LAMBDA { return splat<T>(reals(&value)[p]); });
  }

  /// From consecutive elements of an ordinary array.
  static HWY_INLINE Pack load_elements(const T* from) {
    Pack pack;
    if constexpr (kIsComplex<T> && kLanes<T> > 1) {
      const auto low = hn::LoadU(Tag<T>(), reals(from));
      const auto high = hn::LoadU(Tag<T>(), reals(from) + kLanes<T>);
      pack.part = {hn::ConcatEven(Tag<T>(), high, low), hn::ConcatOdd(Tag<T>(), high, low)};
    } else {
      pack = of([&](int p) SHOAL_INLINE_LAMBDA { return hn::LoadU(Tag<T>(), reals(from) + p); });
    }
    return pack;
  }

  /// The same for fewer than a full pack. The other lanes are zero.
  static HWY_INLINE Pack load_elements(const T* from, Index count) {
    if constexpr (kIsComplex<T> && kLanes<T> > 1) {
      const Index in_low = std::min<Index>(2 * count, kLanes<T>);
      const auto low = Partial<Real<T>>::first(in_low).load(reals(from));
      const auto high = Partial<Real<T>>::first(2 * count - in_low).load(reals(from) + in_low);
      return {{hn::ConcatEven(Tag<T>(), high, low), hn::ConcatOdd(Tag<T>(), high, low)}};
    } else {
      return of([&](int p) SHOAL_INLINE_LAMBDA {
        return Partial<Real<T>>::first(count).load(reals(from) + p);
      });
    }
  }

  HWY_INLINE void store(Real<T>* to) const {
    hn::Store(part[0], Tag<T>(), to);
    if constexpr (kIsComplex<T>) hn::Store(part[1], Tag<T>(), to + kLanes<T>);
  }

  /// Writes the first lane to one lane of a pack in memory.
  HWY_INLINE void store_lane(Real<T>* lane) const {
    lane[0] = hn::GetLane(part[0]);
    if constexpr (kIsComplex<T>) lane[kLanes<T>] = hn::GetLane(part[1]);
  }

  HWY_INLINE void store_elements(T* to) const {
    if constexpr (kIsComplex<T>) {
      hn::StoreInterleaved2(part[0], part[1], Tag<T>(), reals(to));
    } else {
      hn::StoreU(part[0], Tag<T>(), to);
    }
  }

  HWY_INLINE void store_elements(T* to, Index count) const {
    if constexpr (kIsComplex<T>) {
      HWY_ALIGN std::array<T, kLanes<T>> elements;
      store_elements(elements.data());
      for (Index i = 0; i < 2 * count; i += kLanes<T>) {
        Partial<Real<T>>::first(std::min<Index>(2 * count - i, kLanes<T>))
            .store(hn::Load(Tag<T>(), reals(elements.data()) + i), reals(to) + i);
      }
    } else {
      Partial<T>::first(count).store(part[0], to);
    }
  }
};

/// One lane of a pack in memory.
template <class T>
HWY_INLINE T get_lane(const Real<T>* lane) {
  if constexpr (kIsComplex<T>) {
    return {lane[0], lane[kLanes<T>]};
  } else {
    return lane[0];
  }
}

template <class T>
HWY_INLINE void set_lane(Real<T>* lane, T value) {
  lane[0] = std::real(value);
  if constexpr (kIsComplex<T>) lane[kLanes<T>] = value.imag();
}

template <class T>
HWY_INLINE Pack<T> negate(Pack<T> a) {
  return Pack<T>::of([&](int p) SHOAL_INLINE_LAMBDA { return hn::Neg(a.part[p]); });
}

template <class T>
HWY_INLINE Pack<T> scale(Pack<T> a, Vec<T> factor) {
  return Pack<T>::of([&](int p) SHOAL_INLINE_LAMBDA { return hn::Mul(a.part[p], factor); });
}

template <class T>
HWY_INLINE Pack<T> select(Mask<T> mask, Pack<T> yes, Pack<T> no) {
  return Pack<T>::of(
      [&](int p) SHOAL_INLINE_LAMBDA { return hn::IfThenElse(mask, yes.part[p], no.part[p]); });
}

template <class T>
HWY_INLINE Pack<T> zero_unless(Mask<T> mask, Pack<T> a) {
  return Pack<T>::of([&](int p)
                         SHOAL_INLINE_LAMBDA { return hn::IfThenElseZero(mask, a.part[p]); });
}

template <class T>
HWY_INLINE Pack<T> mul(Pack<T> a, Pack<T> b) {
  Pack<T> result = scale(a, b.part[0]);
  if constexpr (kIsComplex<T>) {
    result.part[0] = hn::NegMulAdd(a.part[1], b.part[1], result.part[0]);
    result.part[1] = hn::MulAdd(a.part[0], b.part[1], result.part[1]);
  }
  return result;
}

/// a b + c.
template <class T>
HWY_INLINE Pack<T> mul_add(Pack<T> a, Pack<T> b, Pack<T> c) {
  c.part[0] = hn::MulAdd(a.part[0], b.part[0], c.part[0]);
  if constexpr (kIsComplex<T>) {
    c.part[1] = hn::MulAdd(a.part[1], b.part[0], c.part[1]);
    c.part[0] = hn::NegMulAdd(a.part[1], b.part[1], c.part[0]);
    c.part[1] = hn::MulAdd(a.part[0], b.part[1], c.part[1]);
  }
  return c;
}

/// |re| + |im|, by which LAPACK too compares pivots.
template <class T>
HWY_INLINE Vec<T> magnitude(Pack<T> a) {
  if constexpr (kIsComplex<T>) {
    return hn::Add(hn::Abs(a.part[0]), hn::Abs(a.part[1]));
  } else {
    return hn::Abs(a.part[0]);
  }
}

/// The power of two that takes a normal `size` into [2, 4). Any other size becomes Inf or NaN.
template <class T>
HWY_INLINE Vec<T> unit_scale(Vec<T> size) {
  return hn::AndNot(size, splat<T>(std::numeric_limits<Real<T>>::infinity()));
}

/// -1 / a.
template <class T>
HWY_INLINE Pack<T> negative_reciprocal(Pack<T> a) {
  if constexpr (kIsComplex<T>) {
    const auto unit = unit_scale<T>(magnitude(a));  // Keeps the squares in range.
    const Pack<T> b = scale(a, unit);
    const auto factor =
        hn::Div(unit, hn::MulAdd(b.part[0], b.part[0], hn::Mul(b.part[1], b.part[1])));
    return {{hn::Mul(hn::Neg(b.part[0]), factor), hn::Mul(b.part[1], factor)}};
  } else {
    return {{hn::Div(splat<T>(-1), a.part[0])}};
  }
}

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
