// Pivoted elimination on a tile, a panel of a few columns at a time.
//
// Within a panel rows do not move: step k only records its pivot row, and adds m_k times that row
// to the matrix. A panel's steps combine into I + M E^T, where E picks its pivot rows. The other
// columns then take the whole panel in one pass, with their pivot-row entries held in registers.
// After that, a large LU moves the pivot rows to the top, so that later panels can skip them.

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

#include "solvers/cpu/interchanges.hpp"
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

  /// With `interchanges`, factor() takes exactly LAPACK's pivots, records them, and moves no rows.
  Panels(int n, Arena& arena, Interchanges* interchanges = nullptr)
      : interchanges_(interchanges),
        multipliers_(Tile<T>::take(n, kPanel, arena)),
        factors_(Tile<T>::take(n, 1, arena)),
        candidates_(arena.take<Key>(round_up(n, kLanes<T>))),
        pivot_rows_(arena.take<int>(n)),
        pivot_sizes_(arena.take<R>(round_up(n, kLanes<T>))) {}

  /// The row that was the pivot of each column.
  [[nodiscard]] int* pivot_rows() const { return pivot_rows_; }
  /// The magnitude of each column's pivot.
  [[nodiscard]] R* pivot_sizes() const { return pivot_sizes_; }
  /// One column, holding -1 / pivot in the row where each pivot ends up.
  [[nodiscard]] Tile<T> factors() const { return factors_; }

  /// About how often an elimination ticks.
  static Index ticks(Index n, Index cols, bool jordan) {
    return n +
           ceil_div<Index>(n, kPanel) * ceil_div<Index>(cols - (jordan ? kPanel : n / 2), kPass);
  }

  /// Gauss-Jordan. Leaves in column k the column pivot_rows()[k] of the matrix that reduces `a` to
  /// its pivots.
  void invert(const Tile<T> a, Prefetch& prefetch) {
    const int n = a.rows;
    reset_candidates(a, 0);
    Pack<T>::all(0).store(factors_.at(a.blocks - 1, 0));
    for (int first = 0; first < n; first += kPanel) {
      with_fixed<kPanel>(n - first, [&]<int Width>(Fixed<Width>) SHOAL_INLINE_LAMBDA {
        const Tile<T> panel = a.from_column(first);
        const int* const rows = pivot_rows_ + first;
        factor_panel<Width>(a, first, 0, panel, true, prefetch);
        const Update update{a, panel, a, rows, 0, a.blocks};
        apply<Width>(update, first + Width, n, prefetch);
        apply<Width>(update, 0, first, prefetch);
        for (int k = 0; k < Width; ++k) panel.column(k)[Tile<T>::offset(rows[k])] += 1;
      });
    }
  }

  /// LU. Leaves row k of U in row pivot_rows()[k] of the leading square of `a`, and applies L's
  /// inverse to the rest of `cols`. If no rows move, the rest of column k is L's times the pivot.
  void factor(const Tile<T> a, int cols, Prefetch& prefetch) {
    const int n = a.rows;
    const bool compact = compacts(a) && interchanges_ == nullptr;
    for (int first = 0; first < n; first += kPanel) {
      if (compact || first == 0) reset_candidates(a, first);
      const int top = compact ? first / kLanes<T> : 0;
      with_fixed<kPanel>(n - first, [&]<int Width>(Fixed<Width>) SHOAL_INLINE_LAMBDA {
        int* const rows = pivot_rows_ + first;
        factor_panel<Width>(a, first, top, multipliers_, false, prefetch);
        Update update{a, multipliers_, a, rows, top, a.blocks};
        Exchanges exchanges;
        if (compact) update.exchanges = &(exchanges = exchanges_to_top(first, Width));
        apply<Width>(update, first + Width, cols, prefetch);
        for (int k = 0; compact && k <= Width; ++k) {
          exchange<Width, 1>(exchanges, k < Width ? a.column(first + k) : factors_.data, 0);
          if (k < Width) rows[k] = first + k;
        }
      });
    }
  }

  /// After factor(): solves with U for the `cols` columns after the square, leaving minus that in
  /// x.
  void back_substitute(const Tile<T> a, int cols, const Tile<T> x) {
    const int n = a.rows;
    Prefetch idle;
    for (int first = (n - 1) / kPanel * kPanel; first >= 0; first -= kPanel) {
      with_fixed<kPanel>(n - first, [&]<int Width>(Fixed<Width>) SHOAL_INLINE_LAMBDA {
        solve_triangle<Width>(a, first, cols, x);
        std::array<int, Width> rows;
        for (int k = 0; k < Width; ++k) rows[k] = first + k;
        apply<Width>({a.from_column(n), a.from_column(first), x, rows.data(), 0,
                      compacts(a) ? ceil_div(first, kLanes<T>) : a.blocks},
                     0, first > 0 ? cols : 0, idle);
      });
    }
  }

 private:
  // The search for a pivot is one integer maximum. A key is a magnitude whose lowest bits are
  // replaced by a code for its row, which costs the comparison 9 bits of its precision.
  static constexpr Key kCodeMask = 511;
  static constexpr Key kAllBits = std::numeric_limits<Key>::max();
  static_assert(kMaxPanelSize <= kCodeMask);

  /// Whether columns are long enough that skipping finished rows repays moving them.
  static HWY_INLINE bool compacts(const Tile<T> a) { return a.blocks >= (kIsComplex<T> ? 8 : 12); }

  /// Swaps to make in order, as offsets in a column: top + k with others[k].
  struct Exchanges {
    int top;
    std::array<int, kPanel> others;
  };

  /// target(:, j) += sum over k of panel(:, k) weights(rows[k], j), in blocks [first, last).
  struct Update {
    Tile<T> target;
    Tile<T> panel;
    Tile<T> weights;
    const int* rows;
    int first_block;
    int last_block;
    /// Made in each column afterwards, while it is in the L1 cache.
    const Exchanges* exchanges = nullptr;
  };

  HWY_INLINE Exchanges exchanges_to_top(int first, int width) const {
    Exchanges exchanges{first, {}};
    std::array<int, kPanel> rows;
    for (int k = 0; k < width; ++k) {
      // An earlier swap may have moved this row down.
      int row = pivot_rows_[first + k];
      for (int i = 0; i < k; ++i) row = row == first + i ? rows[i] : row;
      rows[k] = row;
      exchanges.others[k] = static_cast<int>(Tile<T>::offset(row));
    }
    return exchanges;
  }

  template <int Width, int Columns>
  static HWY_INLINE void exchange(const Exchanges& exchanges, R* column, Index column_size) {
    // As integers, whose loads and stores do not compete with the vector units.
    using Bits [[gnu::may_alias]] = Key;
    auto* const bits = reinterpret_cast<Bits*>(column);
    repeat(0, Fixed<Width>(), [&](int k) SHOAL_INLINE_LAMBDA {
      const Index top = Tile<T>::offset(exchanges.top + k);
      const Index other = exchanges.others[k];
      repeat(0, Fixed<Columns * kParts<T>>(), [&](int i) SHOAL_INLINE_LAMBDA {
        Bits* const part = bits + i / kParts<T> * column_size + i % kParts<T> * kLanes<T>;
        const Key upper = part[top];
        part[top] = part[other];
        part[other] = upper;
      });
    });
  }

  /// A candidate is ANDed with a magnitude to make its key. It is 0 for a used or padding row.
  HWY_INLINE void reset_candidates(const Tile<T> a, int first_row) {
    const KeyTag d;
    for (int block = first_row / kLanes<T>; block < a.blocks; ++block) {
      const Keys rows = hn::Add(hn::Iota(d, 0), hn::Set(d, Key{block} * kLanes<T>));
      const auto open =
          hn::AndNot(hn::Lt(rows, hn::Set(d, first_row)), hn::Lt(rows, hn::Set(d, a.rows)));
      hn::Store(hn::IfThenElseZero(open, hn::Sub(hn::Set(d, kAllBits), rows)), d,
                candidates_ + Index{block} * kLanes<T>);
    }
  }

  static HWY_INLINE Keys keys_of(Pack<T> values, Keys candidates) {
    // A real value's sign bit falls to the AND.
    const auto bits = hn::BitCast(KeyTag(), kIsComplex<T> ? magnitude(values) : values.part[0]);
    return hn::And(hn::Or(bits, hn::Set(KeyTag(), kCodeMask)), candidates);
  }

  /// Whether another row's key differs from the best only in its code.
  HWY_INLINE bool has_rival(const R* column, int blocks, Keys best) const {
    const KeyTag d;
    Keys second = hn::Zero(d);
    for (Index block = 0; block < blocks; ++block) {
      const Keys keys = keys_of(Pack<T>::load(column + block * Pack<T>::kSize),
                                hn::Load(d, candidates_ + block * kLanes<T>));
      second = hn::Max(second, hn::IfThenZeroElse(hn::Eq(keys, best), keys));
    }
    const Keys code = hn::Set(d, kCodeMask);
    return !hn::AllFalse(d, hn::Eq(hn::Or(second, code), hn::Or(best, code)));
  }

  /// The largest entry in all its bits, and of equal ones the first in LAPACK's order of the rows.
  static HWY_NOINLINE int exact_pivot(const R* column, int step, const Interchanges& order) {
    int best = order.row_at(step);
    R largest = 0;
    for (int place = step; place < order.size(); ++place) {
      const T value = get_lane<T>(column + Tile<T>::offset(order.row_at(place)));
      const R size = std::abs(std::real(value)) + std::abs(std::imag(value));
      if (size <= largest) continue;
      largest = size;
      best = order.row_at(place);
    }
    return best;
  }

  /// Eliminates within columns [first, first + Width), and leaves M in `multipliers`.
  template <int Width>
  HWY_NOINLINE void factor_panel(const Tile<T> a, int first, int top_block,
                                 const Tile<T> multipliers, bool jordan, Prefetch& prefetch) {
    const KeyTag d;
    const Panels self = *this;
    const Index top = top_block * Pack<T>::kSize;
    const Index size = a.blocks * Pack<T>::kSize;
    const auto candidates = [&](Index at) SHOAL_INLINE_LAMBDA {
      return self.candidates_ + (at >> (kParts<T> - 1));
    };
    // Step k pivots on columns[k], updates the next Width - 1, and writes the one after them.
    std::array<R*, 2 * Width> columns;
    for (int k = 0; k < Width; ++k) {
      columns[k] = a.column(first + k);
      columns[Width + k] = multipliers.column(k);
    }
    Keys best = hn::Zero(d);
    for (Index at = top; at < size; at += Pack<T>::kSize) {
      best = hn::Max(best, keys_of(Pack<T>::load(columns[0] + at), hn::Load(d, candidates(at))));
    }
    best = hn::MaxOfLanes(d, best);
    // Gauss-Jordan changes every row but the pivot's, and LU only those still to be pivots.
    const Keys lowest_changed = hn::Set(d, jordan ? -1 : 0);

    for (int k = 0; k < Width; ++k) {
      int row = static_cast<int>(~hn::GetLane(best) & kCodeMask);
      Keys chosen = hn::Or(best, hn::Set(d, kAllBits - kCodeMask));
      if (self.interchanges_ != nullptr) {
        if (HWY_UNLIKELY(self.has_rival(columns[k], a.blocks, best))) {
          row = exact_pivot(columns[k], first + k, *self.interchanges_);
          chosen = hn::Set(d, kAllBits - row);
        }
        self.interchanges_->choose(first + k, row);
      }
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
      for (Index at = top; at < size; at += Pack<T>::kSize) {
        const Keys before = hn::Load(d, candidates(at));
        const auto others = hn::Ne(before, chosen);
        const Keys open = hn::IfThenElseZero(others, before);
        hn::Store(open, d, candidates(at));
        const auto changes = hn::And(others, hn::Gt(before, lowest_changed));
        const Pack<T> m = mul(
            zero_unless(hn::RebindMask(Tag<T>(), changes), Pack<T>::load(column[0] + at)), factor);
        m.store(column[Width] + at);
        if constexpr (Width > 1) {
          best = hn::Max(best, keys_of(update_column(1, at, m), open));
        }
      }
      best = hn::MaxOfLanes(d, best);
      for (Index at = top; Width > 2 && at < size; at += Pack<T>::kSize) {
        const Pack<T> m = Pack<T>::load_once(column[Width] + at);
        repeat(2, Fixed<Width>(), [&](int c) SHOAL_INLINE_LAMBDA { update_column(c, at, m); });
      }
      self.pivot_rows_[first + k] = row;
      self.pivot_sizes_[first + k] = hn::GetLane(magnitude(in_pivot_row[0]));
      factor.store_lane(self.factors_.data + offset);
      prefetch.tick();
    }
  }

  /// Updates columns [first, last).
  template <int Width>
  static HWY_NOINLINE void apply(const Update& update, int first, int last, Prefetch& prefetch) {
    const Update u = update;
    const Index size = u.target.column_size();
    std::array<Index, Width> offsets;
    for (int k = 0; k < Width; ++k) offsets[k] = Tile<T>::offset(u.rows[k]);
    in_chunks<kPass>(first, last, [&]<int Pass>(int j, Fixed<Pass> pass) SHOAL_INLINE_LAMBDA {
      std::array<std::array<Pack<T>, Width>, Pass> weight;
      repeat(0, Fixed<Width>(), [&](int k) SHOAL_INLINE_LAMBDA {
        repeat(0, pass, [&](int c) SHOAL_INLINE_LAMBDA {
          weight[c][k] = Pack<T>::broadcast(u.weights.data + (j + c) * size + offsets[k]);
        });
      });
      R* sums_at = u.target.at(u.first_block, j);
      const R* const end = u.panel.at(u.last_block, 0);
      for (const R* m = u.panel.at(u.first_block, 0); m != end; m += Pack<T>::kSize) {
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
      if (u.exchanges != nullptr) exchange<Width, Pass>(*u.exchanges, u.target.column(j), size);
      prefetch.tick();
    });
  }

  /// Finds rows [first, first + Width) of minus the solution, from U's block on the diagonal.
  template <int Width>
  HWY_NOINLINE void solve_triangle(const Tile<T> a, int first, int cols, const Tile<T> x) const {
    std::array<Index, Width> offsets;
    for (int k = 0; k < Width; ++k) offsets[k] = Tile<T>::offset(pivot_rows_[first + k]);
    const auto entry = [&](const R* column, int k)
                           SHOAL_INLINE_LAMBDA { return Pack<T>::broadcast(column + offsets[k]); };
    const R* const factors = factors_.data;
    for (int j = 0; j < cols; ++j) {
      std::array<Pack<T>, Width> rest;
      repeat(0, Fixed<Width>(),
             [&](int k) SHOAL_INLINE_LAMBDA { rest[k] = entry(a.column(a.rows + j), k); });
      repeat(0, Fixed<Width>(), [&](int step) SHOAL_INLINE_LAMBDA {
        const int k = Width - 1 - step;
        const Pack<T> value = mul(rest[k], entry(factors, k));
        value.store_lane(x.column(j) + Tile<T>::offset(first + k));
        repeat(0, Fixed<Width>(), [&](int i) SHOAL_INLINE_LAMBDA {
          if (i < k) rest[i] = mul_add(entry(a.column(first + k), i), value, rest[i]);
        });
      });
    }
  }

  Interchanges* interchanges_;
  Tile<T> multipliers_;
  Tile<T> factors_;
  Key* candidates_;
  int* pivot_rows_;
  R* pivot_sizes_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
