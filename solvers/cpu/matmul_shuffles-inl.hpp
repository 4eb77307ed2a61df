// Multiplies matrices whose rows are shorter than a vector. Several rows share one, and shuffles
// bring each lane its factors.

#if defined(SHOAL_SOLVERS_CPU_MATMUL_SHUFFLES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_MATMUL_SHUFFLES_INL
#undef SHOAL_SOLVERS_CPU_MATMUL_SHUFFLES_INL
#else
#define SHOAL_SOLVERS_CPU_MATMUL_SHUFFLES_INL
#endif

#include <algorithm>
#include <array>

#include "solvers/cpu/product_sum-inl.hpp"
#include "src/cpu/prefetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// The longest sum that shuffles feed. Vectors under 256 bits hold too few rows, and have no masks.
template <class T>
inline constexpr int kMaxShuffleDepth =
    sizeof(Vec<T>) < 32 ? 0 : std::min(kLanes<T> / kParts<T>, 11);

/// The shuffle that gives each of `rows` runs of `width` lanes its lane source(row, column).
template <class T, class Source>
HWY_INLINE auto shuffle_for(Index rows, Index width, const Source& source) {
  HWY_ALIGN std::array<hwy::MakeSigned<Real<T>>, kLanes<T>> lanes = {};
  for (int row = 0, lane = 0; row < rows; ++row) {
    for (int column = 0; column < width; ++column) lanes[lane++] = source(row, column);
  }
  return hn::SetTableIndices(Tag<T>(), lanes.data());
}

/// Spreads one term of each of several rows of Depth elements over that row's `width` lanes.
template <class T, int Depth>
class TermPicker {
 public:
  HWY_INLINE TermPicker(Index rows, Index width) {
    const hn::RebindToSigned<Tag<T>> numbers;
    const Vec<T> first = hn::TableLookupLanes(
        hn::BitCast(Tag<T>(), hn::Iota(numbers, 0)),
        shuffle_for<T>(rows, width, [](int row, int) { return row * Depth * kParts<T>; }));
    repeat(0, Fixed<Depth>(), [&](int k) SHOAL_INLINE_LAMBDA {
      const auto lanes = hn::Add(hn::BitCast(numbers, first), hn::Set(numbers, k * kParts<T>));
      terms_[k] = hn::IndicesFromVec(Tag<T>(), lanes);
    });
  }

  /// The imaginary parts are loaded again, into the lanes of the real ones.
  static HWY_INLINE Pack<T> load(const Real<T>* from, Index rows) {
    return Pack<T>::of([&](int part) SHOAL_INLINE_LAMBDA {
      return Partial<Real<T>>::first(rows * Depth * kParts<T> - part).load(from + part);
    });
  }

  HWY_INLINE Pack<T> operator()(Pack<T> rows, Index k) const {
    return Pack<T>::of([&](int part) SHOAL_INLINE_LAMBDA {
      return hn::TableLookupLanes(rows.part[part], terms_[k]);
    });
  }

 private:
  std::array<decltype(hn::IndicesFromVec(Tag<T>(), hn::Zero(hn::RebindToSigned<Tag<T>>()))), Depth>
      terms_;
};

/// The rows of a and of c must lie end to end, and those of b be contiguous. Each fits a vector.
template <class T, int Depth>
HWY_NOINLINE void multiply_shuffling(const Product<T>& product, Index count) {
  using R = Real<T>;
  constexpr Fixed<Depth> kTerms;
  const Product<T> p = product;
  const ProductFinisher<T> finish(p);
  const Index width = p.c.cols * kParts<T>;
  const Index together = kLanes<T> / std::max<Index>(Depth * kParts<T>, width);
  const TermPicker<T, Depth> pick(together, width);
  const auto to_all_rows = shuffle_for<T>(together, width, [](int, int column) { return column; });
  const auto b_row = Partial<R>::first(width);
  for (Index matrix = 0; matrix < count; ++matrix) {
    const R* a = reals(p.a.from(matrix).data);
    const R* b = reals(p.b.from(matrix).data);
    R* c = reals(p.c.from(matrix).data);
    std::array<Vec<T>, Depth> right;
    repeat(0, kTerms, [&](int k) SHOAL_INLINE_LAMBDA {
      const R* const line = b + k * p.b.row_stride * kParts<T>;
      if (k % ceil_div<int>(kCacheLine, 2 * Depth * sizeof(T)) == 0)
        prefetch_ahead<1, Cache::l1>(line);
      right[k] = hn::TableLookupLanes(b_row.load(line), to_all_rows);
    });
    for (Index row = 0; row < p.c.rows; row += together) {
      prefetch_ahead<1, Cache::l1>(a);
      prefetch_ahead<1, Cache::l1>(c);

      const Index rows = std::min(p.c.rows - row, together);
      const Pack<T> factors = pick.load(a, rows);
      Pack<T> sum = Pack<T>::all(0);
      repeat(0, kTerms,
             [&](int k) SHOAL_INLINE_LAMBDA { add_in_pairs(sum, pick(factors, k), right[k]); });
      finish.store_pairs(sum, Partial<R>::first(rows * width), c);
      a += rows * Depth * kParts<T>;
      c += rows * width;
    }
  }
}

/// For 2 by 2 matrices, all row-major with no gaps. Whole products share a vector.
template <class T>
HWY_NOINLINE void multiply_2_by_2(const Product<T>& product, Index count) {
  constexpr int kRow = 2 * kParts<T>;
  constexpr int kRows = kLanes<T> / kRow;
  const Product<T> p = product;
  const ProductFinisher<T> finish(p);
  const TermPicker<T, 2> pick(kRows, kRow);
  const auto row_of_b = [](int k) SHOAL_INLINE_LAMBDA {
    return shuffle_for<T>(kRows, kRow,
                          [k](int row, int column) { return (row / 2 * 2 + k) * kRow + column; });
  };
  const std::array terms{row_of_b(0), row_of_b(1)};
  const auto multiply = [&](Index row, Index rows) SHOAL_INLINE_LAMBDA {
    const Real<T>* const a = reals(p.a.data) + row * kRow;
    const Real<T>* const b = reals(p.b.data) + row * kRow;
    Real<T>* const c = reals(p.c.data) + row * kRow;
    prefetch_ahead<1, Cache::l1>(a);
    prefetch_ahead<1, Cache::l1>(b);
    prefetch_ahead<1, Cache::l1>(c);
    const auto used = Partial<Real<T>>::first(rows * kRow);
    const Pack<T> left = pick.load(a, rows);
    const Vec<T> right = used.load(b);
    Pack<T> sum = Pack<T>::all(0);
    repeat(0, Fixed<2>(), [&](int k) SHOAL_INLINE_LAMBDA {
      add_in_pairs(sum, pick(left, k), hn::TableLookupLanes(right, terms[k]));
    });
    finish.store_pairs(sum, used, c);
  };
  Index row = 0;
  for (; row + kRows <= 2 * count; row += kRows) multiply(row, kRows);
  if (row < 2 * count) multiply(row, 2 * count - row);
}

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
