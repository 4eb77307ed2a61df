// RowLu's code, compiled once for all ops.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/row_lu.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "solvers/cpu/line_sums-inl.hpp"
#include "solvers/cpu/row_lu-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

namespace {

/// The packs of each row that an update takes at once.
constexpr int kStepBlocks = 2;

/// Moves each lane up by `distance`, and the last ones round to the first.
template <class T>
HWY_INLINE Pack<T> rotated(Pack<T> a, int distance) {
  const hn::RebindToSigned<Tag<T>> d;
  return spread(a,
                hn::And(hn::Sub(hn::Iota(d, 0), hn::Set(d, distance)), hn::Set(d, kLanes<T> - 1)));
}

/// The best entry of each lane, in the blocks of a column that it has seen.
template <class T>
struct PivotSearch {
  using KeyTag = typename Candidates<T>::KeyTag;
  using Keys = typename Candidates<T>::Keys;

  Keys best = hn::Zero(KeyTag());
  Keys second = hn::Zero(KeyTag());
  /// A key of 0 never replaces this, so it must have no reciprocal.
  Pack<T> value = Pack<T>::all(0);

  HWY_INLINE void see(Pack<T> values, Keys candidates) {
    const Keys keys = Candidates<T>::keys_of(values, candidates);
    value = select(hn::RebindMask(Tag<T>(), hn::Gt(keys, best)), values, value);
    second = hn::Max(second, hn::Min(best, keys));
    best = hn::Max(best, keys);
  }

  /// Whether another row's key differs from the winner only in its code.
  [[nodiscard]] HWY_INLINE bool has_rival(Keys winner) const {
    const Keys others = hn::IfThenElse(hn::Eq(best, winner), second, best);
    const Keys code = hn::Set(KeyTag(), Candidates<T>::kCodeMask);
    return !hn::AllFalse(KeyTag(), hn::Eq(hn::Or(others, code), hn::Or(winner, code)));
  }
};

}  // namespace

template <class T>
void RowLu<T>::load(const Stack<const T>& a, const Stack<const T>& b, R* scales, bool finds_scales,
                    Prefetch& prefetch) {
  const Tile<T> matrix = transposed();
  const Tile<T> sides = tile_.rows_from(matrix.blocks, static_cast<int>(b.cols));
  blocks_ = matrix.blocks + sides.blocks;
  for (Index block = 0; block < blocks_; ++block) {
    Pack<T>::all(0).store(tile_.at(block, n_));
    hn::Store(hn::Zero(Tag<T>()), Tag<T>(), weights_ + block * kWidth);
  }
  std::fill_n(rows_, padding_, tile_.column(n_));
  for (int i = 0; i < n_; ++i) rows_[padding_ + i] = tile_.column(i);
  std::fill_n(rows_ + padding_ + n_, kSpareRows, tile_.column(n_));
  if (b.cols > 0) load_tile<T>(b.transposed(), sides, nullptr);
  const bool direct = a.col_stride == 1;
  for (int first = 0; first < n_; first += kRowsAtOnce) {
    // A few rows at a time, so that they are scaled while they are in the L1 cache.
    if (!direct && first % kWidth == 0) {
      const int count = std::min(std::max(kWidth, kRowsAtOnce), n_ - first);
      const int lead = kWidth - padding_;
      const auto load_columns = [&](int block, int start, int width) SHOAL_INLINE_LAMBDA {
        load_tile<T>(a.columns(start, width).transposed().columns(first, count),
                     matrix.rows_from(block, width).from_column(first), nullptr);
      };
      load_columns(0, 0, lead);
      if (lead < n_) load_columns(1, lead, n_ - lead);
    }
    take_rows(direct ? a : Stack<const T>(), first, scales, finds_scales);
    for (int i = 0; i < n_; i += 64) prefetch.tick();
  }
}

template <class T>
HWY_NOINLINE void RowLu<T>::take_rows(const Stack<const T>& given, int first, R* scales,
                                      bool finds_scales) const {
  using Packs = std::array<Pack<T>, kRowsAtOnce>;
  const auto each_row = [](const auto& body)
                            SHOAL_INLINE_LAMBDA { repeat(0, Fixed<kRowsAtOnce>(), body); };
  const Stack<const T> a = given;
  const int padding = padding_;
  // Past the last row, that one is repeated.
  std::array<int, kRowsAtOnce> numbers;
  std::array<const T*, kRowsAtOnce> sources;
  std::array<R*, kRowsAtOnce> rows;
  each_row([&](int r) SHOAL_INLINE_LAMBDA {
    numbers[r] = std::min(first + r, n_ - 1);
    sources[r] = a.data + numbers[r] * a.row_stride;
    rows[r] = tile_.column(numbers[r]);
  });
  const auto each_block = [&](Index blocks, const auto& body) SHOAL_INLINE_LAMBDA {
    Packs values;
    each_row([&](int r) SHOAL_INLINE_LAMBDA {
      values[r] = rotated(a.cols > 0 ? Pack<T>::load_elements(sources[r], kWidth - padding)
                                     : Pack<T>::load(rows[r]),
                          padding);
    });
    body(0, values);
    Index j = kWidth;
    for (; j - padding < a.cols; j += kWidth) {
      each_row([&](int r) SHOAL_INLINE_LAMBDA {
        values[r] = Pack<T>::load_elements(sources[r] + (j - padding));
      });
      body(j, values);
    }
    for (; j < blocks * kWidth; j += kWidth) {
      each_row([&](int r)
                   SHOAL_INLINE_LAMBDA { values[r] = Pack<T>::load(rows[r] + j * kParts<T>); });
      body(j, values);
    }
  };

  std::array<Vec<T>, kRowsAtOnce> factors;
  if (finds_scales) {
    // A row of zeros must stay one, to give a pivot of zero.
    factors.fill(splat<T>(std::numeric_limits<R>::min()));
    each_block(panel_.blocks, [&](Index, const Packs& values) SHOAL_INLINE_LAMBDA {
      each_row([&](int r) SHOAL_INLINE_LAMBDA {
        const Vec<T> size = hn::Max(hn::Abs(values[r].part[0]), hn::Abs(values[r].part.back()));
        factors[r] = hn::Max(factors[r], kIsComplex<T> ? size : magnitude(values[r]));
      });
    });
    each_row([&](int r) SHOAL_INLINE_LAMBDA {
      factors[r] = unit_scale<T>(hn::MaxOfLanes(Tag<T>(), factors[r]));
      scales[numbers[r]] = hn::GetLane(factors[r]);
    });
  } else {
    each_row([&](int r) SHOAL_INLINE_LAMBDA {
      factors[r] = splat<T>(scales != nullptr ? scales[numbers[r]] : 1);
    });
  }
  R* const weights = weights_;
  each_block(blocks_, [&](Index j, const Packs& values) SHOAL_INLINE_LAMBDA {
    Vec<T> weight = hn::Load(Tag<T>(), weights + j);
    each_row([&](int r) SHOAL_INLINE_LAMBDA {
      const Pack<T> scaled = scale(values[r], factors[r]);
      scaled.store(rows[r] + j * kParts<T>);
      weight = hn::Max(weight, magnitude(scaled));
    });
    hn::Store(weight, Tag<T>(), weights + j);
  });
}

template <class T>
template <int Count, int Blocks, typename RowLu<T>::Ending End>
HWY_NOINLINE void RowLu<T>::update(int row, int block, int first_k, int last_k,
                                   Prefetch& prefetch) const {
  using Sums = LineSums<T, Count, Blocks, false>;
  R* const* const all_rows = rows_;
  const Index at = block * Pack<T>::kSize;
  std::array<R*, Count> rows;
  Sums sums;
  Sums::each_line([&](int r) SHOAL_INLINE_LAMBDA {
    rows[r] = all_rows[row + r];
    sums.lines[r] = Sums::load(rows[r] + at);
    // Otherwise GCC keeps both addresses of each row, and runs out of registers.
    asm("" : "+r"(rows[r]));
  });
  for (int k = first_k; k < last_k; ++k) {
    const auto values = Sums::load(all_rows[k] + at);
    Sums::each_line(
        [&](int r) SHOAL_INLINE_LAMBDA { sums.subtract(r, values, rows[r] + Tile<T>::offset(k)); });
  }
  const Index offset = Tile<T>::offset(row);
  const R* const reciprocals = diagonal_.column(1) + offset;
  const auto finish = [&](int r) SHOAL_INLINE_LAMBDA {
    if constexpr (End == Ending::backward) sums.multiply(r, reciprocals + r);
    sums.store(r, rows[r] + at);
  };
  if constexpr (End == Ending::none) {
    Sums::each_line(finish);
  } else {
    sums.template substitute<End == Ending::backward>(
        padding_ - row, Count, finish,
        [&](int other, int r) SHOAL_INLINE_LAMBDA { return rows[other] + offset + r; });
  }
  for (int i = 0; i <= (last_k - first_k) * Blocks; i += 64) prefetch.tick();
}

template <class T>
template <bool ToPanel>
HWY_NOINLINE void RowLu<T>::move_panel(int block) const {
  const Tile<T> panel = panel_;
  R* const* const rows = rows_;
  for (int part = block; part < panel.blocks; ++part) {
    Lines<std::conditional_t<ToPanel, const R, R>> lines;
    repeat(0, Fixed<kWidth>(), [&](int lane) SHOAL_INLINE_LAMBDA {
      lines[lane] = rows[part * kWidth + lane] + block * Pack<T>::kSize;
    });
    const auto place = [&](Index i) SHOAL_INLINE_LAMBDA {
      return panel.at(part, i % kWidth) + i / kWidth * kWidth;
    };
    if constexpr (ToPanel) {
      read_across<R>(lines, Fixed<Pack<T>::kSize>(),
                     [&](Index i, Vec<T> values)
                         SHOAL_INLINE_LAMBDA { hn::Store(values, Tag<T>(), place(i)); });
    } else {
      write_across<R>(lines, Fixed<Pack<T>::kSize>(),
                      [&](Index i) SHOAL_INLINE_LAMBDA { return hn::Load(Tag<T>(), place(i)); });
    }
  }
}

template <class T>
HWY_NOINLINE int RowLu<T>::exact_pivot(const R* column, int step) const {
  int best = order_.row_at(step);
  R largest = 0;
  for (int place = step; place < n_; ++place) {
    const T value = get_lane<T>(column + Tile<T>::offset(padding_ + order_.row_at(place)));
    const R size = std::abs(std::real(value)) + std::abs(std::imag(value));
    if (size <= largest) continue;
    largest = size;
    best = order_.row_at(place);
  }
  return best;
}

template <class T>
HWY_NOINLINE void RowLu<T>::factor_panel(int block, bool exact, Prefetch& prefetch) {
  using Keys = typename Candidates<T>::Keys;
  const typename Candidates<T>::KeyTag d;
  const Tile<T> panel = panel_;
  const Tile<T> diagonal = diagonal_;
  const Candidates<T> candidates = candidates_;
  const int first = block * kWidth;
  const int padding = padding_;
  const int start = block == 0 ? padding : 0;
  const Index top = block * Pack<T>::kSize;
  const Index end = panel.blocks * Pack<T>::kSize;
  // A column of L, with zeros in the rows that have been pivots.
  R* const multipliers = panel.column(kWidth);

  candidates.reset(first + start);
  PivotSearch<T> search{};
  for (Index at = top; at < end; at += Pack<T>::kSize) {
    search.see(Pack<T>::load(panel.column(start) + at), candidates.get(at));
  }
  // Every lane's best is inverted while the lanes are compared.
  Keys winner = hn::MaxOfLanes(d, search.best);
  Pack<T> reciprocals = reciprocal_of(search.value);
  for (int k = start; k < kWidth; ++k) {
    const int step = first + k - padding;
    R* const column = panel.column(k);
    int row = Candidates<T>::row_of(winner);
    Keys chosen = Candidates<T>::of_key(winner);
    Pack<T> reciprocal = spread(reciprocals, hn::AndNot(winner, hn::Set(d, kWidth - 1)));
    if (HWY_UNLIKELY(exact && search.has_rival(winner))) {
      row = padding + exact_pivot(column, step);
      chosen = Candidates<T>::of_row(row);
      reciprocal = reciprocal_of(Pack<T>::broadcast(column + Tile<T>::offset(row)));
    }
    const Index offset = Tile<T>::offset(row);
    // The next pivot's column goes first, so that the other columns hide the search. After the last
    // there is none, and the result goes where it does no harm.
    R* const next = panel.column(k + 1);
    const Pack<T> in_pivot_row = Pack<T>::broadcast(next + offset);
    Pack<T>::broadcast(column + offset).store_lane(diagonal.data + Tile<T>::offset(step));
    reciprocal.store_lane(diagonal.column(1) + top + k);
    search = {};
    for (Index at = top; at < end; at += Pack<T>::kSize) {
      const Keys before = candidates.get(at);
      const Keys open = hn::IfThenElseZero(hn::Ne(before, chosen), before);
      candidates.set(at, open);
      const Mask<T> changes = hn::RebindMask(Tag<T>(), hn::Gt(open, hn::Zero(d)));
      const Pack<T> given = Pack<T>::load_once(column + at);
      const Pack<T> product = mul(given, reciprocal);
      select(changes, product, given).store(column + at);
      const Pack<T> m = zero_unless(changes, product);
      m.store(multipliers + at);
      const Pack<T> values = subtract_product<false>(Pack<T>::load(next + at), m, in_pivot_row);
      values.store(next + at);
      search.see(values, open);
    }
    winner = hn::MaxOfLanes(d, search.best);
    reciprocals = reciprocal_of(search.value);
    in_chunks<4>(k + 2, kWidth, [&]<int Count>(int j, Fixed<Count> count) SHOAL_INLINE_LAMBDA {
      std::array<Pack<T>, Count> weights;
      repeat(0, count, [&](int c) SHOAL_INLINE_LAMBDA {
        weights[c] = Pack<T>::broadcast(panel.column(j + c) + offset);
      });
      for (Index at = top; at < end; at += Pack<T>::kSize) {
        const Pack<T> m = Pack<T>::load_once(multipliers + at);
        repeat(0, count, [&](int c) SHOAL_INLINE_LAMBDA {
          R* const place = panel.column(j + c) + at;
          subtract_product<false>(Pack<T>::load(place), m, weights[c]).store(place);
        });
      }
    });
    order_.choose(step, row - padding);
    if (k % 2 == 0) prefetch.tick();
  }
}

template <class T>
void RowLu<T>::factor(bool exact, Prefetch& prefetch) {
  // With one pack of each row, it takes this many rows to keep the multipliers busy.
  constexpr int kTall = 8 / kParts<T>;
  constexpr int kStep = kStepLines<T>;
  order_.reset();
  Pack<T>::all(1).store(diagonal_.at(diagonal_.blocks - 1, 0));
  for (int block = 0; block < panel_.blocks; ++block) {
    const int first = block * kWidth;
    const int start = std::max(first, padding_);
    for (int row = first; first > 0 && row < padding_ + n_; row += kTall) {
      update<kTall, 1, Ending::none>(row, block, padding_, first, prefetch);
    }
    move_panel<true>(block);
    factor_panel(block, exact, prefetch);
    move_panel<false>(block);
    for (int k = start; k < first + kWidth; ++k)
      std::swap(rows_[k], rows_[padding_ + order_.settle(k - padding_)]);
    for (int row = start / kStep * kStep; row < first + kWidth; row += kStep) {
      in_chunks<kStepBlocks>(
          block + 1, blocks_, [&]<int Blocks>(int at, Fixed<Blocks>) SHOAL_INLINE_LAMBDA {
            update<kStep, Blocks, Ending::forward>(row, at, padding_, row, prefetch);
          });
    }
  }
}

template <class T>
void RowLu<T>::store_factors(const Stack<T>& given, Prefetch& prefetch) const {
  const Stack<T> to = given;
  const int padding = padding_;
  for (int i = 0; i < to.rows; ++i) {
    const R* const row = rows_[padding + i];
    T* const line = &to(i, 0);
    // The padding goes round to the end, where the next pack overwrites it.
    const Pack<T> lead = rotated(Pack<T>::load(row), -padding);
    to.cols >= kWidth ? lead.store_elements(line) : lead.store_elements(line, to.cols);
    for (Index j = kWidth; j - padding < to.cols; j += kWidth) {
      Pack<T>::load(row + j * kParts<T>).store_elements(line + (j - padding));
    }
    if (i % 4 == 0) prefetch.tick();
  }
}

template <class T>
void RowLu<T>::back_substitute(const Tile<T>& x, Prefetch& prefetch) const {
  constexpr int kStep = kStepLines<T>;
  const int first = panel_.blocks;
  in_chunks<kStepBlocks>(
      first, blocks_, [&]<int Blocks>(int block, Fixed<Blocks> blocks) SHOAL_INLINE_LAMBDA {
        for (int row = padding_ + n_ - kStep; row + kStep > padding_; row -= kStep) {
          update<kStep, Blocks, Ending::backward>(row, block, row + kStep, padding_ + n_, prefetch);
        }
        for (int row = 0; row < n_; ++row) {
          repeat(0, blocks, [&](int b) SHOAL_INLINE_LAMBDA {
            Pack<T>::load(rows_[padding_ + row] + (block + b) * Pack<T>::kSize)
                .store(x.at(block + b - first, row));
          });
        }
      });
}

#define SHOAL_INSTANTIATE(T) template class RowLu<T>;
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
