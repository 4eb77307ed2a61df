// Pivoted elimination on a tile, a panel of a few columns at a time.
//
// Rows never move: a step only records its pivot row. Step k adds m_k times that row to the matrix,
// and a panel's steps combine into I + M E^T, where E picks the panel's pivot rows. The other
// columns then take the whole panel in one pass, with their pivot-row entries held in registers.

#if defined(SHOAL_SOLVERS_CPU_PANELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_PANELS_INL
#undef SHOAL_SOLVERS_CPU_PANELS_INL
#else
#define SHOAL_SOLVERS_CPU_PANELS_INL
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "solvers/cpu/tile-inl.hpp"
#include "src/cpu/prefetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// The largest n for panels. Above it, LAPACK takes over.
inline constexpr int kMaxPanelSize = 256;

template <class T>
class Panels {
  using R = Real<T>;
  using Key = hwy::MakeSigned<R>;
  using KeyTag = hn::RebindToSigned<Tag<T>>;
  using Keys = hn::Vec<KeyTag>;

 public:
  /// Columns per panel, and per pass of an update: their product fills the registers.
  static constexpr int kPanel = kRegisters / (kIsComplex<T> ? 8 : 4);
  static constexpr int kPass = kIsComplex<T> && kPanel > 2 ? 2 : 3;

  Panels(int n, Arena& arena)
      : multipliers_(Tile<T>::take(n, kPanel, arena)),
        factors_(Tile<T>::take(n, 1, arena)),
        candidates_(arena.take<Key>(round_up(n, kLanes<T>))),
        pivot_rows_(arena.take<int>(n)),
        pivot_sizes_(arena.take<R>(round_up(n, kLanes<T>))) {}

  /// The row that was the pivot of each column.
  [[nodiscard]] int* pivot_rows() const { return pivot_rows_; }
  /// The magnitude of each column's pivot.
  [[nodiscard]] R* pivot_sizes() const { return pivot_sizes_; }
  /// One column, holding -1 / pivot in each pivot's row.
  [[nodiscard]] Tile<T> factors() const { return factors_; }

  /// Eliminates in the leading square of `a`, and applies that to the rest of its `cols` columns.
  /// Gauss-Jordan leaves in column k the column pivot_rows()[k] of a matrix that takes `a` to its
  /// pivots. LU leaves row k of U in row pivot_rows()[k]. Ticks once per step.
  template <bool Jordan>
  void eliminate(const Tile<T> a, int cols, Prefetch& prefetch) {
    reset_candidates(a);
    const int n = a.rows;
    for (int first = 0; first < n; first += kPanel) {
      with_fixed<kPanel>(n - first, [&]<int Width>(Fixed<Width>) SHOAL_INLINE_LAMBDA {
        const Tile<T> multipliers = Jordan ? a.from_column(first) : multipliers_;
        factor_panel<Jordan, Width>(a, first, multipliers, prefetch);
        const int* const rows = pivot_rows_ + first;
        update<Width>(a, first + Width, cols, multipliers, a, rows, prefetch);
        if constexpr (Jordan) {
          update<Width>(a, 0, first, multipliers, a, rows, prefetch);
          for (int k = 0; k < Width; ++k) multipliers.column(k)[Tile<T>::offset(rows[k])] += 1;
        }
      });
    }
  }

  /// After LU: solves with U for the `cols` columns after the square, and leaves minus that in `x`.
  void back_substitute(const Tile<T> a, int cols, const Tile<T> x) {
    const int n = a.rows;
    Prefetch idle;
    for (int first = (n - 1) / kPanel * kPanel; first >= 0; first -= kPanel) {
      with_fixed<kPanel>(n - first, [&]<int Width>(Fixed<Width>) SHOAL_INLINE_LAMBDA {
        solve_triangle<Width>(a, first, cols, x);
        std::array<int, Width> rows;
        for (int k = 0; k < Width; ++k) rows[k] = first + k;
        if (first > 0) {
          update<Width>(a.from_column(n), 0, cols, a.from_column(first), x, rows.data(), idle);
        }
      });
    }
  }

 private:
  // The search for a pivot is one integer maximum. A key is a magnitude whose lowest bits are
  // replaced by a code for its row, which costs the comparison 9 bits of its precision.
  static constexpr Key kCodeMask = 511;
  static_assert(kMaxPanelSize <= kCodeMask);

  /// A candidate is ANDed with a magnitude to make its key. It is 0 for a used or padding row.
  HWY_INLINE void reset_candidates(const Tile<T> a) {
    const KeyTag d;
    for (int block = 0; block < a.blocks; ++block) {
      const Keys all = hn::Sub(hn::Set(d, std::numeric_limits<Key>::max()), hn::Iota(d, 0));
      const Keys own = hn::Sub(all, hn::Set(d, Key{block} * kLanes<T>));
      hn::Store(hn::IfThenElseZero(hn::FirstN(d, a.rows_in(block)), own), d,
                candidates_ + Index{block} * kLanes<T>);
    }
    Pack<T>::all(0).store(factors_.at(a.blocks - 1, 0));
  }

  static HWY_INLINE Keys keys_of(Pack<T> values, Keys candidates) {
    // A real value's sign bit falls to the AND.
    const auto bits = hn::BitCast(KeyTag(), kIsComplex<T> ? magnitude(values) : values.part[0]);
    return hn::And(hn::Or(bits, hn::Set(KeyTag(), kCodeMask)), candidates);
  }

  /// Eliminates within columns [first, first + Width), and leaves M in `multipliers`.
  template <bool Jordan, int Width>
  HWY_NOINLINE void factor_panel(const Tile<T> a, int first, const Tile<T> multipliers,
                                 Prefetch& prefetch) {
    const KeyTag d;
    Key* const candidates = candidates_;
    const Index size = a.column_size();
    // Step k pivots on columns[k], updates the next Width - 1, and writes the one after them.
    std::array<R*, 2 * Width> columns;
    for (int k = 0; k < Width; ++k) {
      columns[k] = a.column(first + k);
      columns[Width + k] = multipliers.column(k);
    }
    Keys best = hn::Zero(d);
    for (Index at = 0; at < size; at += Pack<T>::kSize) {
      const Keys open = hn::Load(d, candidates + at / kParts<T>);
      best = hn::Max(best, keys_of(Pack<T>::load(columns[0] + at), open));
    }
    best = hn::MaxOfLanes(d, best);

    for (int k = 0; k < Width; ++k) {
      const int row = static_cast<int>(~hn::GetLane(best) & kCodeMask);
      const Keys chosen = hn::Or(best, hn::Set(d, std::numeric_limits<Key>::max() - kCodeMask));
      const Index offset = Tile<T>::offset(row);
      std::array<R*, Width + 1> column;
      std::array<Pack<T>, Width> in_pivot_row;
      repeat(0, Fixed<Width + 1>(), [&](int c) SHOAL_INLINE_LAMBDA {
        column[c] = columns[k + c];
        if (c < Width) in_pivot_row[c] = Pack<T>::broadcast(column[c] + offset);
      });
      const Pack<T> factor = negative_reciprocal(in_pivot_row[0]);
      const auto update_column = [&](int c, Index at, Pack<T> m) SHOAL_INLINE_LAMBDA {
        const Pack<T> values = mul_add(m, in_pivot_row[c], Pack<T>::load(column[c] + at));
        values.store(column[c] + at);
        return values;
      };

      // The next pivot's column goes first, so that the other columns hide the search.
      best = hn::Zero(d);
      for (Index at = 0; at < size; at += Pack<T>::kSize) {
        Keys open = hn::Load(d, candidates + at / kParts<T>);
        const auto is_pivot = hn::Eq(open, chosen);
        open = hn::IfThenZeroElse(is_pivot, open);
        hn::Store(open, d, candidates + at / kParts<T>);
        const auto changes = Jordan ? hn::Not(is_pivot) : hn::Gt(open, hn::Zero(d));
        const Pack<T> m = mul(
            zero_unless(hn::RebindMask(Tag<T>(), changes), Pack<T>::load(column[0] + at)), factor);
        m.store(column[Width] + at);
        if constexpr (Width > 1) best = hn::Max(best, keys_of(update_column(1, at, m), open));
      }
      best = hn::MaxOfLanes(d, best);
      for (Index at = 0; Width > 2 && at < size; at += Pack<T>::kSize) {
        const Pack<T> m = Pack<T>::load(column[Width] + at);
        repeat(2, Fixed<Width>(), [&](int c) SHOAL_INLINE_LAMBDA { update_column(c, at, m); });
      }
      pivot_rows_[first + k] = row;
      pivot_sizes_[first + k] = hn::GetLane(magnitude(in_pivot_row[0]));
      factor.store_lane(factors_.data + offset);
      prefetch.tick();
    }
  }

  /// For j in [first, last): target(:, j) += sum over k of panel(:, k) weights(rows[k], j).
  template <int Width>
  static HWY_NOINLINE void update(const Tile<T> target, int first, int last, const Tile<T> panel,
                                  const Tile<T> weights, const int* rows, Prefetch& /*prefetch*/) {
    const Index size = target.column_size();
    std::array<Index, Width> offsets;
    for (int k = 0; k < Width; ++k) offsets[k] = Tile<T>::offset(rows[k]);
    in_chunks<kPass>(first, last, [&]<int Pass>(int j, Fixed<Pass> pass) SHOAL_INLINE_LAMBDA {
      std::array<std::array<Pack<T>, Width>, Pass> weight;
      repeat(0, pass, [&](int c) SHOAL_INLINE_LAMBDA {
        repeat(0, Fixed<Width>(), [&](int k) SHOAL_INLINE_LAMBDA {
          weight[c][k] = Pack<T>::broadcast(weights.data + (j + c) * size + offsets[k]);
        });
      });
      R* sums_at = target.data + j * size;
      for (const R* m = panel.data; m < panel.data + size; m += Pack<T>::kSize) {
        std::array<Pack<T>, Pass> sums;
        repeat(0, pass,
               [&](int c) SHOAL_INLINE_LAMBDA { sums[c] = Pack<T>::load(sums_at + c * size); });
        repeat(0, Fixed<Width>(), [&](int k) SHOAL_INLINE_LAMBDA {
          const Pack<T> multiplier = Pack<T>::load(m + k * size);
          repeat(0, pass, [&](int c) SHOAL_INLINE_LAMBDA {
            sums[c] = mul_add(multiplier, weight[c][k], sums[c]);
          });
        });
        repeat(0, pass, [&](int c) SHOAL_INLINE_LAMBDA { sums[c].store(sums_at + c * size); });
        sums_at += Pack<T>::kSize;
      }
    });
  }

  /// Finds rows [first, first + Width) of minus the solution, from U's block on the diagonal.
  template <int Width>
  HWY_NOINLINE void solve_triangle(const Tile<T> a, int first, int cols, const Tile<T> x) const {
    std::array<Index, Width> offsets;
    for (int k = 0; k < Width; ++k) offsets[k] = Tile<T>::offset(pivot_rows_[first + k]);
    const R* const factors = factors_.data;
    for (int j = 0; j < cols; ++j) {
      std::array<Pack<T>, Width> rest;
      repeat(0, Fixed<Width>(), [&](int k) SHOAL_INLINE_LAMBDA {
        rest[k] = Pack<T>::broadcast(a.column(a.rows + j) + offsets[k]);
      });
      repeat(0, Fixed<Width>(), [&](int step) SHOAL_INLINE_LAMBDA {
        const int k = Width - 1 - step;
        const Pack<T> value = mul(rest[k], Pack<T>::broadcast(factors + offsets[k]));
        value.store_lane(x.column(j) + Tile<T>::offset(first + k));
        repeat(0, Fixed<Width>(), [&](int i) SHOAL_INLINE_LAMBDA {
          if (i >= k) return;
          rest[i] = mul_add(Pack<T>::broadcast(a.column(first + k) + offsets[i]), value, rest[i]);
        });
      });
    }
  }

  Tile<T> multipliers_;
  Tile<T> factors_;
  Key* candidates_;
  int* pivot_rows_;
  R* pivot_sizes_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
