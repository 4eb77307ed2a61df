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
#include <numeric>
#include <type_traits>

#include "solvers/cpu/rebalance-inl.hpp"
#include "solvers/cpu/screen-inl.hpp"
#include "src/cpu/lanes-inl.hpp"
#include "src/cpu/prefetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// No elimination with pivots uses lanes for a larger n.
inline constexpr int kMaxLaneSize = 32;

/// Without a search for pivots, single precision goes further: its tiles are mostly padding.
template <class T>
inline constexpr int kMaxLaneTriangle = sizeof(Real<T>) == sizeof(float) ? 40 : kMaxLaneSize;

/// Up to this n, moving a matrix costs more than the arithmetic on it.
inline constexpr int kMaxStreamingSize = 4;

/// Whether operands prefetch as they move. The largest complex ones would do so in too long bursts.
template <class T>
constexpr bool is_streamed(int n) {
  return n <= kMaxStreamingSize - (kIsComplex<T> ? 1 : 0);
}

/// The largest n that gets unrolled code of its own.
template <class T>
inline constexpr int kMaxUnrolledSize = kLanes<T> == 1  ? 1
                                        : kIsComplex<T> ? 4
                                                        : 6;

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

/// Takes the groups of a block through each step together, so that one group's arithmetic fills
/// another's wait for its pivot. `group_at(data)` has step(k), and finish(), which returns the
/// lanes to trust. Calls redo(matrix) for the others. Ticks n times per group.
template <class T, class Size, class GroupAt, class Redo>
HWY_INLINE void eliminate_block(const LaneBlock<T> block, Index count, Size n, Prefetch& prefetch,
                                const GroupAt& group_at, const Redo& redo) {
  const Index groups = ceil_div<Index>(count, kLanes<T>);
  // A block of an interleaved batch may outgrow the L1 cache.
  const Index together = std::is_integral_v<Size>
                             ? std::max<Index>(32768 / (block.step * sizeof(Real<T>)), 1)
                             : groups;
  for (Index first = 0; first < groups; first += together) {
    const Index last = std::min(first + together, groups);
    repeat(0, n, [&](int k) SHOAL_INLINE_LAMBDA {
      for (Index g = first; g < last; ++g) {
        if (!is_streamed<T>(n)) prefetch.tick();
        prefetch.tick_lists();
        group_at(block.group(g)).step(k);
      }
    });
  }
  for (Index g = 0; g < groups; ++g) {
    const Mask<T> trusted = group_at(block.group(g)).finish();
    if (HWY_LIKELY(hn::AllTrue(Tag<T>(), trusted))) continue;
    HWY_ALIGN std::array<Real<T>, kLanes<T>> flags;
    hn::Store(hn::IfThenElseZero(trusted, splat<T>(1)), Tag<T>(), flags.data());
    for (Index i = g * kLanes<T>; i < std::min(count, (g + 1) * kLanes<T>); ++i) {
      if (flags[i % kLanes<T>] == 0) redo(i);
    }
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

/// In place of LaneValues, for a caller that has no use for the columns' weights.
struct NoWeights {};

/// Multiplies the rows by `factors`, and finds each column's weight.
template <class T, class Matrix, class Size, class Cols>
HWY_INLINE void multiply_rows(Matrix a, Size n, Cols cols, LaneValues<T> factors,
                              LaneValues<T> weights) {
  repeat(0, cols, [&](int j) SHOAL_INLINE_LAMBDA {
    auto largest = hn::Zero(Tag<T>());
    repeat(0, n, [&](int i) SHOAL_INLINE_LAMBDA {
      const Pack<T> value = scale(a.get(i, j), factors.get(i));
      a.set(i, j, value);
      largest = i == 0 ? magnitude(value) : hn::Max(largest, magnitude(value));
    });
    weights.set(j, largest);
  });
}

template <class T>
HWY_NOINLINE void rebalance_rows(LaneMatrix<T> a, int n, int cols, Mask<T> unlike,
                                 LaneValues<T> scales, LaneValues<T> weights) {
  HWY_ALIGN std::array<Real<T>, kMaxLaneSize * kLanes<T>> memory;
  const LaneValues<T> corrections{memory.data()};
  find_row_corrections<T, false>([&](int i, int j) SHOAL_INLINE_LAMBDA { return a.get(i, j); }, n,
                                 n, unlike, scales, weights, corrections);
  multiply_rows<T>(a, n, cols, corrections, weights);
  Mask<T> wild = unlike;
  for (const LaneValues<T> values : {scales, weights}) {
    Vec<T> least = values.get(0);
    Vec<T> greatest = least;
    for (int i = 1; i < n; ++i) {
      least = hn::Min(least, values.get(i));
      greatest = hn::Max(greatest, values.get(i));
    }
    wild = hn::And(wild, are_wild<T>(least, greatest));
  }
  // No screen passes with such a weight.
  weights.set(0, hn::IfThenElse(wild, hn::Inf(Tag<T>()), weights.get(0)));
  for (int i = 0; i < n; ++i) scales.set(i, hn::Mul(scales.get(i), corrections.get(i)));
}

template <class T>
HWY_NOINLINE void rebalance_rows(LaneMatrix<T> a, int n, int cols, Mask<T> unlike,
                                 LaneValues<T> scales, NoWeights) {
  HWY_ALIGN std::array<Real<T>, kMaxLaneSize * kLanes<T>> memory;
  rebalance_rows<T>(a, n, cols, unlike, scales, LaneValues<T>{memory.data()});
}

/// Scales each row so that its first n entries reach about 1, and finds the columns' weights.
template <class T, class Matrix, class Size, class Cols, class Weights>
HWY_INLINE void scale_rows(Matrix a, Size n, Cols cols, LaneValues<T> scales, Weights weights) {
  constexpr bool kWeighs = !std::is_same_v<Weights, NoWeights>;
  auto least = hn::Zero(Tag<T>());
  auto greatest = least;
  repeat(0, n, [&](int i) SHOAL_INLINE_LAMBDA {
    auto largest = magnitude(a.get(i, 0));
    repeat(1, n,
           [&](int j) SHOAL_INLINE_LAMBDA { largest = hn::Max(largest, magnitude(a.get(i, j))); });
    const auto factor = unit_scale<T>(largest);
    scales.set(i, factor);
    if constexpr (!kWeighs) {
      repeat(0, cols, [&](int j) SHOAL_INLINE_LAMBDA { a.set(i, j, scale(a.get(i, j), factor)); });
    }
    least = i == 0 ? factor : hn::Min(least, factor);
    greatest = i == 0 ? factor : hn::Max(greatest, factor);
  });
  if constexpr (kWeighs) multiply_rows<T>(a, n, cols, scales, weights);
  if (const auto unlike = are_unlike<T>(least, greatest);
      HWY_UNLIKELY(!hn::AllFalse(Tag<T>(), unlike))) {
    rebalance_rows<T>({a.data, a.pitch}, n, cols, unlike, scales, weights);
  }
}

template <class T>
struct LanePivot {
  Vec<T> row;
  Vec<T> size;
  Pack<T> value;
};

/// A row's number, or n, in every lane. To load it takes less than to convert it.
template <class T>
HWY_INLINE Vec<T> row_number(int row) {
  static constexpr auto kNumbers = [] {
    std::array<Real<T>, kMaxLaneTriangle<T> + 1> numbers = {};
    std::iota(numbers.begin(), numbers.end(), Real<T>{0});
    return numbers;
  }();
  return splat<T>(kNumbers[row]);
}

template <class T>
HWY_INLINE Mask<T> is_row(Vec<T> rows, int row) {
  return hn::Eq(rows, row_number<T>(row));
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
  Vec<T> row = row_number<T>(k);
  repeat(k + 1, n, [&](int i) SHOAL_INLINE_LAMBDA {
    const Pack<T> candidate = a.get(i, source);
    const auto larger = hn::Gt(magnitude(candidate), size);
    size = hn::Max(magnitude(candidate), size);
    pivot = select(larger, candidate, pivot);
    row = hn::IfThenElse(larger, row_number<T>(i), row);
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
  return {row, size, pivot};
}

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
