// Gauss-Jordan elimination on a tile, a panel of a few columns at a time.
//
// Rows do not move: step k only records its pivot row, and adds m_k times that row to the matrix. A
// panel's steps combine into I + M E^T, where E picks its pivot rows. The other columns then take
// the whole panel in one pass, with their pivot-row entries held in registers.

#if defined(SHOAL_SOLVERS_CPU_PANELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_PANELS_INL
#undef SHOAL_SOLVERS_CPU_PANELS_INL
#else
#define SHOAL_SOLVERS_CPU_PANELS_INL
#endif

#include <algorithm>
#include <array>

#include "solvers/cpu/pivot_keys-inl.hpp"
#include "src/cpu/prefetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

template <class T>
class Panels {
  using R = Real<T>;
  using Keys = typename Candidates<T>::Keys;

 public:
  /// Columns per panel, and per pass of an update: their product fills the registers.
  static constexpr int kPanel = kRegisters / (kIsComplex<T> ? 8 : 4);
  static constexpr int kPass = kIsComplex<T> && kPanel > 2 ? 2 : 3;

  Panels(int n, Arena& arena)
      : factors_(Tile<T>::take(n, 1, arena)),
        candidates_(n, arena),
        pivot_rows_(arena.take<int>(n)),
        pivot_sizes_(arena.take<R>(round_up(n, kLanes<T>))) {}

  /// The row that was the pivot of each column.
  [[nodiscard]] int* pivot_rows() const { return pivot_rows_; }
  /// The magnitude of each column's pivot.
  [[nodiscard]] R* pivot_sizes() const { return pivot_sizes_; }
  /// One column, holding -1 / pivot in each pivot's row.
  [[nodiscard]] Tile<T> factors() const { return factors_; }

  /// About how often an elimination ticks.
  static Index ticks(Index n) {
    return n + ceil_div<Index>(n, kPanel) * ceil_div<Index>(n - kPanel, kPass);
  }

  /// Leaves in column k the column pivot_rows()[k] of the matrix that reduces `a` to its pivots.
  void invert(const Tile<T> a, Prefetch& prefetch) {
    const int n = a.rows;
    candidates_.reset(0);
    Pack<T>::all(0).store(factors_.at(a.blocks - 1, 0));
    for (int first = 0; first < n; first += kPanel) {
      with_fixed<kPanel>(n - first, [&]<int Width>(Fixed<Width>) SHOAL_INLINE_LAMBDA {
        factor_panel<Width>(a, first, prefetch);
        apply<Width>(a, first, first + Width, n, prefetch);
        apply<Width>(a, first, 0, first, prefetch);
        for (int k = first; k < first + Width; ++k)
          a.column(k)[Tile<T>::offset(pivot_rows_[k])] += 1;
      });
    }
  }

 private:
  /// Eliminates within columns [first, first + Width), and leaves M there.
  template <int Width>
  HWY_NOINLINE void factor_panel(const Tile<T>& a, int first, Prefetch& prefetch) {
    const typename Candidates<T>::KeyTag d;
    const Panels self = *this;
    const Index size = a.blocks * Pack<T>::kSize;
    // Step k pivots on columns[k], updates the next Width - 1, and writes the one after them.
    std::array<R*, 2 * Width> columns;
    for (int k = 0; k < Width; ++k) columns[k] = columns[Width + k] = a.column(first + k);
    Keys best = hn::Zero(d);
    for (Index at = 0; at < size; at += Pack<T>::kSize) {
      best = hn::Max(
          best, Candidates<T>::keys_of(Pack<T>::load(columns[0] + at), self.candidates_.get(at)));
    }
    best = hn::MaxOfLanes(d, best);

    for (int k = 0; k < Width; ++k) {
      const int row = Candidates<T>::row_of(best);
      const Keys chosen = Candidates<T>::of_key(best);
      const Index offset = Tile<T>::offset(row);
      std::array<R*, Width> column;
      std::array<Pack<T>, Width> in_pivot_row;
      repeat(0, Fixed<Width>(), [&](int c) SHOAL_INLINE_LAMBDA {
        column[c] = columns[k + c];
        in_pivot_row[c] = Pack<T>::broadcast(column[c] + offset);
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
        const Keys before = self.candidates_.get(at);
        const auto others = hn::Ne(before, chosen);
        const Keys open = hn::IfThenElseZero(others, before);
        self.candidates_.set(at, open);
        const Pack<T> m = mul(
            zero_unless(hn::RebindMask(Tag<T>(), others), Pack<T>::load(column[0] + at)), factor);
        m.store(column[0] + at);
        if constexpr (Width > 1) {
          best = hn::Max(best, Candidates<T>::keys_of(update_column(1, at, m), open));
        }
      }
      best = hn::MaxOfLanes(d, best);
      for (Index at = 0; Width > 2 && at < size; at += Pack<T>::kSize) {
        const Pack<T> m = Pack<T>::load_once(column[0] + at);
        repeat(2, Fixed<Width>(), [&](int c) SHOAL_INLINE_LAMBDA { update_column(c, at, m); });
      }
      self.pivot_rows_[first + k] = row;
      self.pivot_sizes_[first + k] = hn::GetLane(magnitude(in_pivot_row[0]));
      factor.store_lane(self.factors_.data + offset);
      prefetch.tick();
    }
  }

  /// Updates columns [first, last) with the panel that starts at column `panel`.
  template <int Width>
  HWY_NOINLINE void apply(const Tile<T>& tile, int panel, int first, int last,
                          Prefetch& prefetch) const {
    const Tile<T> a = tile;
    const Index size = a.column_size();
    std::array<Index, Width> offsets;
    for (int k = 0; k < Width; ++k) offsets[k] = Tile<T>::offset(pivot_rows_[panel + k]);
    in_chunks<kPass>(first, last, [&]<int Pass>(int j, Fixed<Pass> pass) SHOAL_INLINE_LAMBDA {
      std::array<std::array<Pack<T>, Width>, Pass> weight;
      repeat(0, Fixed<Width>(), [&](int k) SHOAL_INLINE_LAMBDA {
        repeat(0, pass, [&](int c) SHOAL_INLINE_LAMBDA {
          weight[c][k] = Pack<T>::broadcast(a.column(j + c) + offsets[k]);
        });
      });
      R* sums_at = a.column(j);
      const R* const end = a.at(a.blocks, panel);
      for (const R* m = a.column(panel); m != end; m += Pack<T>::kSize) {
        std::array<Pack<T>, Pass> sums;
        repeat(0, pass, [&](int c) SHOAL_INLINE_LAMBDA {
          sums[c] = Pack<T>::load_once(sums_at + c * size);
        });
        repeat(0, Fixed<Width>(), [&](int k) SHOAL_INLINE_LAMBDA {
          const Pack<T> multiplier = Pack<T>::load_once(m + k * size);
          repeat(0, pass, [&](int c) SHOAL_INLINE_LAMBDA {
            sums[c] = mul_add(multiplier, weight[c][k], sums[c]);
          });
        });
        repeat(0, pass, [&](int c) SHOAL_INLINE_LAMBDA { sums[c].store(sums_at + c * size); });
        // A large matrix is in the L2 cache, and the next pass begins with scattered loads.
        repeat(0, Fixed<Pass * kParts<T>>(), [&](int i) SHOAL_INLINE_LAMBDA {
          __builtin_prefetch(sums_at + (Pass + i / kParts<T>)*size + i % kParts<T> * kLanes<T>);
        });
        sums_at += Pack<T>::kSize;
      }
      prefetch.tick();
    });
  }

  Tile<T> factors_;
  Candidates<T> candidates_;
  int* pivot_rows_;
  R* pivot_sizes_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
