// The code of sweeps, compiled once for all ops.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/sweep.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "solvers/cpu/sweep-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

namespace {

/// Everything here ticks about once in the time that this many terms of a sum take.
constexpr int kTermsPerTick = 16;
constexpr int kVectorsPerTick = 48;

/// Past the last column, that one is repeated.
template <int Blocks, class T>
HWY_INLINE auto sums_of(const Sweep<T>& sweep, int column, int block, int first_k, int last_k,
                        Prefetch& prefetch) {
  using Sums = LineSums<T, Sweep<T>::kColumns, Blocks, true>;
  Sums sums;
  Sums::each_line([&](int c) SHOAL_INLINE_LAMBDA {
    sums.lines[c] =
        Sums::load(sweep.target.at(block, std::min(column + c, sweep.weights.rows - 1)));
  });
  const Real<T>* source = sweep.left.at(block, first_k);
  const Real<T>* weight = sweep.weights.column(first_k) + Tile<T>::offset(sweep.places.of(column));
  const Index source_step = sweep.left.column_size();
  const Index weight_step = sweep.weights.column_size();
  for (int k = first_k; k < last_k; prefetch.tick()) {
    for (const int stop = std::min(k + kTermsPerTick, last_k); k < stop; ++k) {
      const auto values = Sums::load(source);
      Sums::each_line([&](int c) SHOAL_INLINE_LAMBDA { sums.subtract(c, values, weight + c); });
      source += source_step;
      weight += weight_step;
    }
  }
  return sums;
}

/// Cholesky's step in the block on the diagonal. Each pivot waits for the one before, so the
/// columns are subtracted before they are divided by their roots, which keeps the roots out of that
/// chain.
template <class T>
HWY_NOINLINE void factor_diagonal(const Sweep<T>& given, int column, Prefetch& prefetch) {
  const Sweep<T> sweep = given;
  const int place = sweep.places.of(column);
  const int block = place / kLanes<T>;
  const int first_lane = kLanes<T> == Sweep<T>::kColumns ? 0 : place % kLanes<T>;
  const int count = sweep.places.block_end(column, sweep.weights.rows) - column;
  auto sums = sums_of<1>(sweep, column, block, 0, column, prefetch);
  const Vec<T> lanes = hn::Iota(Tag<T>(), static_cast<Real<T>>(-first_lane));
  sums.each_line([&](int c) SHOAL_INLINE_LAMBDA {
    if (c >= count) return;
    const Pack<T> values = sums.lines[c][0];
    const Vec<T> pivot = spread(values, first_lane + c).part[0];
    const Pack<T> divided = scale(values, hn::Div(splat<T>(1), pivot));
    repeat(c + 1, Fixed<Sweep<T>::kColumns>(), [&](int later) SHOAL_INLINE_LAMBDA {
      Pack<T>& sum = sums.lines[later][0];
      sum = subtract_conjugated(sum, divided, spread(values, first_lane + later));
    });
    const Vec<T> root = hn::Sqrt(pivot);
    const Vec<T> reciprocal = hn::Div(splat<T>(1), root);
    real_pack<T>(reciprocal).store_lane(sweep.reciprocals.data + Tile<T>::offset(place) + c);
    select(hn::Gt(lanes, splat<T>(static_cast<Real<T>>(c))), scale(values, reciprocal),
           real_pack<T>(hn::IfThenElseZero(is_row<T>(lanes, c), root)))
        .store(sweep.target.at(block, column + c));
    if (c % 4 == 0) prefetch.tick();
  });
}

/// Some neighbouring lines of a matrix, and a region's share [start, end) of each.
struct Strip {
  int first;
  int count;
  int start;
  int end;
};

/// Calls begin(strip) for each strip that is a block wide, and then move(part of the matrix, part
/// of the tile) for its share.
template <class T, class U, class Begin, class Move>
HWY_INLINE void in_strips(const Stack<U>& matrix, const Tile<T>& tile, Region region,
                          RowPlaces<T> places, const Begin& begin, const Move& move) {
  const bool by_columns = matrix.row_stride == 1;
  const int n = tile.rows;
  const auto move_part = [&](int row, int rows, int col, int cols) SHOAL_INLINE_LAMBDA {
    move(Stack<U>{&matrix(row, col), rows, cols, 0, matrix.row_stride, matrix.col_stride},
         tile.rows_from(places.of(row) / kLanes<T>, rows).from_column(col));
  };
  for (int first = 0, last = 0; first < n; first = last) {
    last = places.block_end(first, n);
    const int start = region == (by_columns ? Region::lower : Region::upper) ? first : 0;
    const int end = region == (by_columns ? Region::upper : Region::lower) ? last : n;
    begin(Strip{first, last - first, start, end});
    if (by_columns) {
      // The first columns run across any padding.
      const int split = start == 0 ? places.block_end(0, end) : start;
      if (start < split) move_part(start, split - start, first, last - first);
      if (split < end) move_part(split, end - split, first, last - first);
    } else {
      in_stretches<T>(matrix, last, start, end, [&](int col, int cols) SHOAL_INLINE_LAMBDA {
        move_part(first, last - first, col, cols);
      });
    }
  }
}

HWY_INLINE void tick_for_vectors(int vectors, Prefetch& prefetch) {
  for (int i = kVectorsPerTick / 2; i <= vectors; i += kVectorsPerTick) prefetch.tick();
}

}  // namespace

template <class T>
HWY_NOINLINE void Sweep<T>::step(int column, int first, int last, int first_k, int last_k,
                                 Ending ending, Prefetch& prefetch) const {
  const Sweep self = *this;
  const int count = places.block_end(column, weights.rows) - column;
  const Index offset = Tile<T>::offset(places.of(column));
  in_chunks<kBlocks>(first, last, [&]<int Blocks>(int block, Fixed<Blocks>) SHOAL_INLINE_LAMBDA {
    const int start = self.left_is_upper ? std::max(first_k, block * kLanes<T>) : first_k;
    auto sums = sums_of<Blocks>(self, column, block, start, last_k, prefetch);
    const auto store = [&](int c) SHOAL_INLINE_LAMBDA {
      if (c < count) sums.store(c, self.target.at(block, column + c));
    };
    const auto finish = [&](int c) SHOAL_INLINE_LAMBDA {
      sums.multiply(c, self.reciprocals.data + offset + c);
      store(c);
    };
    const auto weight_at = [&](int other, int c) SHOAL_INLINE_LAMBDA {
      return self.weights.column(column + c) + offset + other;
    };
    if (ending == Ending::forward) {
      sums.template substitute<false>(0, count, finish, weight_at);
    } else if (ending == Ending::backward) {
      sums.template substitute<true>(0, count, finish, weight_at);
    } else {
      sums.each_line(store);
    }
    prefetch.tick();
  });
}

template <class T>
void Sweep<T>::factor(Prefetch& prefetch) const {
  const int n = target.rows;
  for (int column = 0; column < n;
       column = std::min(column + kColumns, places.block_end(column, n))) {
    factor_diagonal(*this, column, prefetch);
    step(column, places.of(column) / kLanes<T> + 1, target.blocks, 0, column, Ending::forward,
         prefetch);
  }
}

template <class T>
void load_region(const Stack<const T>& from, const Tile<T>& tile, Region region, Prefetch& prefetch,
                 RowPlaces<T> places) {
  in_strips(
      from, tile, region, places,
      [&](Strip strip) SHOAL_INLINE_LAMBDA {
        tick_for_vectors((strip.end - strip.start) * kParts<T>, prefetch);
      },
      [&](const Stack<const T>& part, const Tile<T>& place)
          SHOAL_INLINE_LAMBDA { load_tile(part, place, nullptr); });
}

template <class T>
void store_region(const Tile<T>& tile, const Stack<T>& to, Region region, Prefetch& prefetch,
                  RowPlaces<T> places) {
  const Index length = Index{tile.rows} * kParts<T>;
  const Index stride = (to.row_stride == 1 ? to.col_stride : to.row_stride) * kParts<T>;
  const auto write_zeros = [&](Strip strip) SHOAL_INLINE_LAMBDA {
    tick_for_vectors(tile.rows * kParts<T>, prefetch);
    // Whole vectors, which may overlap the strip's share, since that is written after them.
    const Index before = round_up<Index>(Index{strip.start} * kParts<T>, kLanes<T>);
    const Index after = round_up<Index>(length - Index{strip.end} * kParts<T>, kLanes<T>);
    Real<T>* const first =
        reals(to.data) + strip.first * stride + (before > 0 ? 0 : length - after);
    for (Index i = 0; i < strip.count; ++i) {
      for (Index at = 0; at < before + after; at += kLanes<T>) {
        hn::StoreU(hn::Zero(Tag<T>()), Tag<T>(), first + i * stride + at);
      }
    }
  };
  in_strips(to, tile, region, places, write_zeros,
            [&](const Stack<T>& part, const Tile<T>& place)
                SHOAL_INLINE_LAMBDA { store_tile(place, part); });
}

#define SHOAL_INSTANTIATE(T)                                                          \
  template struct Sweep<T>;                                                           \
  template void load_region(const Stack<const T>&, const Tile<T>&, Region, Prefetch&, \
                            RowPlaces<T>);                                            \
  template void store_region(const Tile<T>&, const Stack<T>&, Region, Prefetch&, RowPlaces<T>);
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
