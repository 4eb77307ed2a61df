// LU of one matrix in cache, whose rows are runs of packs and are exchanged as pointers.
//
// It goes in Crout's order, kLanes columns at a time, so that an entry takes nearly all of its
// terms in a register. Those columns are brought up to date, and transposed into a panel, where the
// search for a pivot runs along vectors. Then the pivots' rows are finished. Right-hand sides are
// further packs of each row.
//
// The last blocks take the most work, so the padding comes first: entry (i, j) has the place
// (i + padding, j + padding).

#if defined(SHOAL_SOLVERS_CPU_ROW_LU_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_ROW_LU_INL
#undef SHOAL_SOLVERS_CPU_ROW_LU_INL
#else
#define SHOAL_SOLVERS_CPU_ROW_LU_INL
#endif

#include <cstdint>

#include "solvers/cpu/interchanges.hpp"
#include "solvers/cpu/pivot_keys-inl.hpp"
#include "src/cpu/prefetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

template <class T>
class RowLu {
  using R = Real<T>;
  static constexpr int kWidth = kLanes<T>;

 public:
  /// n is at most kMaxOwnFactor.
  RowLu(int n, int most_sides, Arena& arena)
      : n_(n),
        padding_(round_up(n, kWidth) - n),
        tile_(Tile<T>::take(round_up(n, kWidth) + most_sides, n + 1, arena)),
        panel_(Tile<T>::take(n, kWidth + 1, arena)),
        diagonal_(Tile<T>::take(n, 2, arena)),
        rows_(arena.take<R*>(padding_ + n + kSpareRows)),
        weights_(arena.take<R>(Index{tile_.blocks + 1} * kWidth)),
        candidates_(padding_ + n, arena),
        order_(n, arena) {}

  /// Operands have contiguous lines, and `b` may have no columns. Rows are multiplied by `scales`,
  /// unless that is null. With `finds_scales`, those are first set to bring the rows to about 1.
  void load(const Stack<const T>& a, const Stack<const T>& b, R* scales, bool finds_scales,
            Prefetch& prefetch);

  [[nodiscard]] int padding() const { return padding_; }
  /// Until the matrix is factored, column i of this is row i, after its padding.
  [[nodiscard]] Tile<T> transposed() const { return tile_.rows_from(0, n_); }
  /// The largest magnitude in each column after scaling.
  [[nodiscard]] const R* weights() const { return weights_ + padding_; }
  [[nodiscard]] const R* side_sizes() const { return weights_ + Index{panel_.blocks} * kWidth; }

  /// Also solves with L. With `exact`, pivots are LAPACK's to the last bit. A value that is not
  /// finite always reaches a pivot.
  void factor(bool exact, Prefetch& prefetch);

  /// One column, holding the diagonal of U. Its padding is 1.
  [[nodiscard]] Tile<T> diagonal() const { return diagonal_; }
  /// As LAPACK gives them.
  [[nodiscard]] const int* pivots() const { return order_.pivots(); }

  /// `given` has contiguous rows.
  void store_factors(const Stack<T>& given, Prefetch& prefetch) const;

  /// Solves with U, and leaves the transpose of the solution in `x`.
  void back_substitute(const Tile<T>& x, Prefetch& prefetch) const;

 private:
  /// Kernels take several rows at once. Those before the first and past the last are one spare row.
  static constexpr int kSpareRows = 8;
  static constexpr int kRowsAtOnce = 4;

  enum class Ending : std::uint8_t { none, forward, backward };

  /// Scales kRowsAtOnce rows. They come from `given`, whose rows are contiguous, as far as it has
  /// columns.
  void take_rows(const Stack<const T>& given, int first, R* scales, bool finds_scales) const;

  /// Subtracts the multiples of rows [first_k, last_k) from Count rows, in Blocks blocks. All are
  /// places.
  template <int Count, int Blocks, Ending End>
  void update(int row, int block, int first_k, int last_k, Prefetch& prefetch) const;

  /// Copies one block of the rows that are not yet finished to the panel, or back.
  template <bool ToPanel>
  void move_panel(int block) const;

  void factor_panel(int block, bool exact, Prefetch& prefetch);

  /// The largest entry in all its bits, and of equal ones the first in LAPACK's order of the rows.
  [[nodiscard]] int exact_pivot(const R* column, int step) const;

  int n_;
  int padding_;
  /// The blocks of a row that are in use.
  int blocks_ = 0;
  /// Its columns are the rows.
  Tile<T> tile_;
  Tile<T> panel_;
  /// The pivots, and at their places their reciprocals.
  Tile<T> diagonal_;
  R** rows_;
  R* weights_;
  Candidates<T> candidates_;
  Interchanges order_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
