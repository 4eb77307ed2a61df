// Pivoted elimination with one matrix per lane. Each lane has its own pivots, so rows are exchanged
// with compares and blends. Sizes are int or Fixed; with Fixed ones a matrix stays in registers.

#if defined(SHOAL_SOLVERS_CPU_LANE_ELIMINATION_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_LANE_ELIMINATION_INL
#undef SHOAL_SOLVERS_CPU_LANE_ELIMINATION_INL
#else
#define SHOAL_SOLVERS_CPU_LANE_ELIMINATION_INL
#endif

#include <algorithm>
#include <array>
#include <type_traits>

#include "solvers/cpu/screen-inl.hpp"
#include "src/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// The largest n for lanes. Above it, a group no longer fits the L1 cache and panels are faster.
template <class T>
inline constexpr int kMaxLaneSize = kLanes<T> >= 16  ? 22
                                    : kLanes<T> >= 8 ? 16
                                                     : 12;

/// The largest n that gets unrolled code of its own.
template <class T>
inline constexpr int kMaxUnrolledSize = kLanes<T> == 1  ? 1
                                        : kIsComplex<T> ? 4
                                                        : 6;

template <class T>
using LaneValues = std::array<Vec<T>, kMaxLaneSize<T>>;

template <int Offset, class Size>
HWY_INLINE auto plus(Size size) {
  if constexpr (std::is_integral_v<Size>) {
    return size + Offset;
  } else {
    return Fixed<Size::value + Offset>();
  }
}

/// Calls body(n) with a Fixed n where there is unrolled code for it.
template <class T, class Body>
HWY_INLINE void with_size(int n, const Body& body) {
  if (n <= kMaxUnrolledSize<T>) {
    with_fixed<kMaxUnrolledSize<T>>(n, body);
  } else {
    body(n);
  }
}

/// Calls redo(lane) for each of the first `count` lanes that is not trusted.
template <class T, class Redo>
HWY_INLINE void for_each_untrusted(Mask<T> trusted, Index count, const Redo& redo) {
  if (HWY_LIKELY(hn::AllTrue(Tag<T>(), trusted))) return;
  HWY_ALIGN std::array<Real<T>, kLanes<T>> flags;
  hn::Store(hn::IfThenElseZero(trusted, splat<T>(1)), Tag<T>(), flags.data());
  for (Index lane = 0; lane < std::min<Index>(count, kLanes<T>); ++lane) {
    if (flags[lane] == 0) redo(lane);
  }
}

/// Covers [first, last) with body(start, width), where `width` values fit in registers.
template <class T, class Size, class Body>
HWY_INLINE void in_register_chunks(int first, Size last, const Body& body) {
  if constexpr (std::is_integral_v<Size>) {
    in_chunks<kRegisters / (kIsComplex<T> ? 8 : 4)>(first, last, body);
  } else {
    repeat(first, last, [&](int i) SHOAL_INLINE_LAMBDA { body(i, Fixed<1>()); });
  }
}

/// Scales each row of the leading square to about 1, and finds the columns' weights.
template <class T, class Matrix, class Size>
HWY_INLINE void scale_rows(Matrix a, Size n, LaneValues<T>& scales, LaneValues<T>& weights) {
  repeat(0, n, [&](int i) SHOAL_INLINE_LAMBDA {
    auto largest = magnitude(a.get(i, 0));
    repeat(1, n,
           [&](int j) SHOAL_INLINE_LAMBDA { largest = hn::Max(largest, magnitude(a.get(i, j))); });
    scales[i] = unit_scale<T>(largest);
  });
  repeat(0, n, [&](int j) SHOAL_INLINE_LAMBDA {
    auto largest = hn::Zero(Tag<T>());
    repeat(0, n, [&](int i) SHOAL_INLINE_LAMBDA {
      const Pack<T> value = scale(a.get(i, j), scales[i]);
      a.set(i, j, value);
      largest = i == 0 ? magnitude(value) : hn::Max(largest, magnitude(value));
    });
    weights[j] = largest;
  });
}

template <class T>
struct LanePivot {
  Vec<T> row;
  Vec<T> size;
};

template <class T>
HWY_INLINE Mask<T> is_row(Vec<T> rows, int row) {
  return hn::Eq(rows, splat<T>(static_cast<Real<T>>(row)));
}

/// Step k, whose pivot column is the first of `a`: brings each lane's pivot row to row k, and
/// eliminates with it in columns [first, last). Multipliers go to column `multipliers`.
/// Gauss-Jordan also eliminates above the pivot, and divides the pivot row by it.
template <bool Jordan, class T, class Matrix, class Size, class Last>
HWY_INLINE LanePivot<T> eliminate(Matrix a, Size n, int k, int first, Last last) {
  const int source = first - 1;
  const int multipliers = Jordan ? static_cast<int>(last) : source;
  const Pack<T> diagonal = a.get(k, source);
  Pack<T> pivot = diagonal;
  Vec<T> size = magnitude(pivot);
  Vec<T> row = splat<T>(static_cast<Real<T>>(k));
  repeat(k + 1, n, [&](int i) SHOAL_INLINE_LAMBDA {
    const Pack<T> candidate = a.get(i, source);
    const auto larger = hn::Gt(magnitude(candidate), size);
    size = hn::Max(magnitude(candidate), size);
    pivot = select(larger, candidate, pivot);
    row = hn::IfThenElse(larger, splat<T>(static_cast<Real<T>>(i)), row);
  });
  const Pack<T> negative_inverse = negative_reciprocal(pivot);
  const Pack<T> inverse = negate(negative_inverse);
  repeat(Jordan ? 0 : k + 1, n, [&](int i) SHOAL_INLINE_LAMBDA {
    Pack<T> value = a.get(i, source);
    if (i > k) value = select(is_row<T>(row, i), diagonal, value);
    a.set(i, multipliers, mul(value, negative_inverse));
  });
  a.set(k, multipliers, Jordan ? inverse : negative_inverse);

  in_register_chunks<T>(first, last, [&]<int Width>(int j, Fixed<Width> width) SHOAL_INLINE_LAMBDA {
    std::array<Pack<T>, Width> displaced;
    std::array<Pack<T>, Width> pivot_row;
    repeat(0, width,
           [&](int c) SHOAL_INLINE_LAMBDA { pivot_row[c] = displaced[c] = a.get(k, j + c); });
    repeat(k + 1, n, [&](int i) SHOAL_INLINE_LAMBDA {
      const auto chosen = is_row<T>(row, i);
      repeat(0, width, [&](int c) SHOAL_INLINE_LAMBDA {
        pivot_row[c] = select(chosen, a.get(i, j + c), pivot_row[c]);
      });
    });
    repeat(k + 1, n, [&](int i) SHOAL_INLINE_LAMBDA {
      const auto chosen = is_row<T>(row, i);
      const Pack<T> multiplier = a.get(i, multipliers);
      repeat(0, width, [&](int c) SHOAL_INLINE_LAMBDA {
        const Pack<T> value = select(chosen, displaced[c], a.get(i, j + c));
        a.set(i, j + c, mul_add(multiplier, pivot_row[c], value));
      });
    });
    repeat(0, width, [&](int c) SHOAL_INLINE_LAMBDA {
      a.set(k, j + c, Jordan ? mul(pivot_row[c], inverse) : pivot_row[c]);
    });
    if constexpr (Jordan) {
      repeat(0, n, [&](int i) SHOAL_INLINE_LAMBDA {
        if (i >= k) return;
        const Pack<T> multiplier = a.get(i, multipliers);
        repeat(0, width, [&](int c) SHOAL_INLINE_LAMBDA {
          a.set(i, j + c, mul_add(multiplier, pivot_row[c], a.get(i, j + c)));
        });
      });
    }
  });
  return {row, size};
}

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
