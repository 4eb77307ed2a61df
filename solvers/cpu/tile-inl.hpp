// One matrix at a time in cache, column-major, with each column a run of packs.

#if defined(SHOAL_SOLVERS_CPU_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_TILE_INL
#undef SHOAL_SOLVERS_CPU_TILE_INL
#else
#define SHOAL_SOLVERS_CPU_TILE_INL
#endif

#include <algorithm>
#include <array>
#include <limits>

#include "solvers/cpu/rebalance-inl.hpp"
#include "src/arena.hpp"
#include "src/cpu/transpose-inl.hpp"
#include "src/stack.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// Passed by value, so that the compiler need not reload it after every store.
template <class T>
struct Tile {
  using R = Real<T>;
  static constexpr int kWidth = kLanes<T>;

  R* data = nullptr;
  int rows = 0;
  /// Packs per column. Lanes past the last row are padding.
  int blocks = 0;
  /// Reals from column to column.
  int stride = 0;

  static Tile take(int rows, Index cols, Arena& arena) {
    const int blocks = ceil_div(rows, kWidth);
    // A multiple of 1 KiB would put a row in very few cache sets.
    const int packs = blocks * sizeof(Pack<T>) % 1024 == 0 ? blocks + 1 : blocks;
    const auto stride = static_cast<int>(packs * Pack<T>::kSize);
    return {arena.take<R>(cols * stride), rows, blocks, stride};
  }

  /// Of a row, in reals from the top of its column.
  static HWY_INLINE Index offset(int row) {
    if constexpr (kIsComplex<T>) row += row & ~(kWidth - 1);
    return row;
  }

  [[nodiscard]] HWY_INLINE Index column_size() const { return stride; }
  [[nodiscard]] HWY_INLINE R* column(Index col) const { return data + col * column_size(); }
  [[nodiscard]] HWY_INLINE R* at(Index block, Index col) const {
    return column(col) + block * Pack<T>::kSize;
  }
  [[nodiscard]] HWY_INLINE Pack<T> get(Index block, Index col) const {
    return Pack<T>::load(at(block, col));
  }
  [[nodiscard]] HWY_INLINE Tile from_column(Index col) const {
    return {column(col), rows, blocks, stride};
  }
  /// `count` rows, from the first of a block on.
  [[nodiscard]] HWY_INLINE Tile rows_from(int block, int count) const {
    return {at(block, 0), count, ceil_div(count, kWidth), stride};
  }
  [[nodiscard]] HWY_INLINE int rows_in(int block) const {
    return std::min(kWidth, rows - block * kWidth);
  }
  [[nodiscard]] HWY_INLINE Mask<T> real_rows(int block) const {
    return hn::FirstN(Tag<T>(), rows_in(block));
  }

  /// Where real i of a row is, from the start of the row's block in column 0.
  [[nodiscard]] HWY_INLINE Index along_row(Index i) const {
    if constexpr (kIsComplex<T>) return (i >> 1) * column_size() + (i & 1) * kWidth;
    return i * column_size();
  }
};

/// Copies a matrix with contiguous lines into a tile. Padding gets zeros or copies of the last row.
/// If `row_sizes` is not null, it receives the largest |re| or |im| of each row.
template <class T>
HWY_NOINLINE void load_tile(const Stack<const T> from, const Tile<T> tile, Real<T>* row_sizes) {
  using R = Real<T>;
  constexpr int kWidth = kLanes<T>;
  for (int block = 0; block < tile.blocks; ++block) {
    const T* const source = &from(Index{block} * kWidth, 0);
    const Index count = tile.rows_in(block);
    R* const target = tile.at(block, 0);
    // Two running maxima, because one would be the longest chain in the loop.
    auto largest = hn::Zero(Tag<T>());
    auto other = largest;
    const auto keep = [&](Index i, Vec<T> values) SHOAL_INLINE_LAMBDA {
      hn::Store(values, Tag<T>(), target + tile.along_row(i));
      const auto updated = hn::Max(other, hn::Abs(values));
      other = largest;
      largest = updated;
    };
    if (from.row_stride == 1) {
      for (Index col = 0; col < from.cols; ++col) {
        const T* elements = source + col * from.col_stride;
        const Pack<T> pack = count == kWidth ? Pack<T>::load_elements(elements)
                                             : Pack<T>::load_elements(elements, count);
        repeat(0, Fixed<kParts<T>>(), [&](int part) SHOAL_INLINE_LAMBDA {
          keep(col * kParts<T> + part, pack.part[part]);
        });
      }
    } else {
      read_across<R>(lines_from(reals(source), from.row_stride * kParts<T>, count),
                     from.cols * kParts<T>, keep);
    }
    if (row_sizes != nullptr) {
      hn::Store(hn::Max(largest, other), Tag<T>(), row_sizes + Index{block} * kWidth);
    }
  }
}

/// Copies a tile to a matrix with contiguous lines.
template <class T>
HWY_NOINLINE void store_tile(const Tile<T> tile, const Stack<T> to) {
  constexpr int kWidth = kLanes<T>;
  for (int block = 0; block < tile.blocks; ++block) {
    T* const target = &to(Index{block} * kWidth, 0);
    const Index count = tile.rows_in(block);
    if (to.row_stride == 1) {
      for (Index col = 0; col < to.cols; ++col) {
        if (count == kWidth) {
          tile.get(block, col).store_elements(target + col * to.col_stride);
        } else {
          tile.get(block, col).store_elements(target + col * to.col_stride, count);
        }
      }
    } else {
      const Real<T>* const source = tile.at(block, 0);
      write_across<Real<T>>(lines_from(reals(target), to.row_stride * kParts<T>, count),
                            to.cols * kParts<T>, [&](Index i) SHOAL_INLINE_LAMBDA {
                              return hn::Load(Tag<T>(), source + tile.along_row(i));
                            });
    }
  }
}

/// Turns row sizes into the powers of two that scale the rows to about 1, and padding to 0.
template <class T>
HWY_INLINE void row_sizes_to_scales(const Tile<T> tile, Real<T>* sizes) {
  for (int block = 0; block < tile.blocks; ++block, sizes += kLanes<T>) {
    // A row of zeros must stay one, to give a pivot of zero.
    const auto smallest = splat<T>(std::numeric_limits<Real<T>>::min());
    const auto scales = unit_scale<T>(hn::Max(hn::Load(Tag<T>(), sizes), smallest));
    hn::Store(hn::IfThenElseZero(tile.real_rows(block), scales), Tag<T>(), sizes);
  }
}

/// Multiplies each row by its scale, and finds the largest magnitude in each column.
template <class T>
HWY_NOINLINE void scale_tile(const Tile<T> tile, int cols, const Real<T>* scales,
                             Real<T>* largest) {
  in_chunks<4>(0, cols, [&]<int Width>(int col, Fixed<Width> width) SHOAL_INLINE_LAMBDA {
    std::array<Vec<T>, Width> sizes;
    sizes.fill(hn::Zero(Tag<T>()));
    for (Index block = 0; block < tile.blocks; ++block) {
      const auto factors = hn::Load(Tag<T>(), scales + block * kLanes<T>);
      repeat(0, width, [&](int c) SHOAL_INLINE_LAMBDA {
        const Pack<T> values = scale(tile.get(block, col + c), factors);
        values.store(tile.at(block, col + c));
        sizes[c] = hn::Max(sizes[c], magnitude(values));
      });
    }
    repeat(0, width, [&](int c) SHOAL_INLINE_LAMBDA {
      largest[col + c] = hn::GetLane(hn::MaxOfLanes(Tag<T>(), sizes[c]));
    });
  });
}

/// Rewrites a tile as an ordinary column-major array for LAPACK, or back. Real tiles are both.
template <class T>
void convert_tile(const Tile<T> tile, Index cols, bool to_elements) {
  for (Index pack = 0; kIsComplex<T> && pack < cols * tile.blocks; ++pack) {
    Real<T>* const place = tile.at(pack % tile.blocks, pack / tile.blocks);
    if (to_elements) {
      Pack<T>::load(place).store_elements(reinterpret_cast<T*>(place));
    } else {
      Pack<T>::load_elements(reinterpret_cast<T*>(place)).store(place);
    }
  }
}

/// Applies are_unlike() or are_wild() to the least and greatest of a value for each row.
template <class T, Mask<T> (*Test)(Vec<T>, Vec<T>) = are_unlike<T>>
bool has_unlike_rows(const Tile<T> tile, const Real<T>* row_scales) {
  const Tag<T> d;
  auto least = hn::Inf(d);
  auto greatest = hn::Zero(d);
  for (int block = 0; block < tile.blocks; ++block, row_scales += kLanes<T>) {
    const auto scales = hn::IfThenElseZero(tile.real_rows(block), hn::LoadU(d, row_scales));
    least = hn::Min(least, hn::IfThenElse(tile.real_rows(block), scales, least));
    greatest = hn::Max(greatest, scales);
  }
  return hn::AllTrue(d, Test(hn::MinOfLanes(d, least), hn::MaxOfLanes(d, greatest)));
}

/// Loads a square matrix with its rows scaled for the choice of pivots, and finds those scales and
/// the columns' weights. The scratch holds a value for each row, and a vector for each column.
/// Returns whether both sides are wild.
template <class T>
HWY_NOINLINE bool load_scaled(const Stack<const T>& matrix, const Tile<T> a, Real<T>* row_scales,
                              Real<T>* weights, Real<T>* row_scratch, Real<T>* column_scratch) {
  load_tile(matrix, a, row_scales);
  row_sizes_to_scales(a, row_scales);
  scale_tile(a, a.rows, row_scales, weights);
  if (!has_unlike_rows(a, row_scales)) return false;
  const bool has_wild_rows = has_unlike_rows<T, are_wild<T>>(a, row_scales);
  const LaneValues<T> scales{row_scales};
  const LaneValues<T> corrections{row_scratch};
  find_row_corrections<T, true>(
      [&](int block, int col) SHOAL_INLINE_LAMBDA { return a.get(block, col); }, a.blocks, a.rows,
      hn::FirstN(Tag<T>(), kLanes<T>), scales, {column_scratch}, corrections);
  scale_tile(a, a.rows, corrections.data, weights);
  for (int i = 0; i < a.blocks; ++i) scales.set(i, hn::Mul(scales.get(i), corrections.get(i)));
  return has_wild_rows && has_unlike_rows<T, are_wild<T>>(a, weights);
}

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
