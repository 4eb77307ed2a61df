// One kernel for Cholesky, for inverting its factor and for solving with many right-hand sides. It
// takes a few columns of a tile at a time, and keeps them in registers while it subtracts
//
//   sum over k of left(:, k) conj(weights(j, k))
//
// from each column j.

#if defined(SHOAL_SOLVERS_CPU_SWEEP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_SWEEP_INL
#undef SHOAL_SOLVERS_CPU_SWEEP_INL
#else
#define SHOAL_SOLVERS_CPU_SWEEP_INL
#endif

#include <algorithm>
#include <cstdint>

#include "solvers/cpu/line_sums-inl.hpp"
#include "solvers/cpu/tile-inl.hpp"
#include "src/cpu/prefetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// Where the rows of a square matrix are in its tile. Cholesky's last block takes the most work and
/// its first the least, so it has the padding in the first.
template <class T>
struct RowPlaces {
  int in_first_block = kLanes<T>;

  static RowPlaces padded_first(int n) { return {(n - 1) % kLanes<T> + 1}; }

  [[nodiscard]] HWY_INLINE int of(int row) const {
    return row < in_first_block ? row : row + kLanes<T> - in_first_block;
  }
  /// The row after the last one in the block of `row`, in a matrix of n.
  [[nodiscard]] HWY_INLINE int block_end(int row, int n) const {
    return std::min(n,
                    row < in_first_block ? in_first_block : row + kLanes<T> - of(row) % kLanes<T>);
  }
};

template <class T>
struct Sweep {
  static constexpr int kColumns = kStepLines<T>;
  static constexpr int kBlocks = kIsComplex<T> ? 2 : 3;

  enum class Ending : std::uint8_t {
    /// The columns are stored as they are.
    none,
    /// Each is multiplied by its reciprocal, and taken from the later ones.
    forward,
    /// The same from the last column to the first.
    backward,
  };

  Tile<T> target;
  Tile<T> left;
  Tile<T> weights;
  /// One column, with an entry for each of the target's columns.
  Tile<T> reciprocals;
  /// Whether `left` is upper triangular, so that its zeros can be skipped.
  bool left_is_upper = false;
  /// Of the weights and the reciprocals.
  RowPlaces<T> places = {};

  /// Works on the columns from `column` on, whose place is a multiple of kColumns, in blocks
  /// [first, last), with k in [first_k, last_k).
  void step(int column, int first, int last, int first_k, int last_k, Ending ending,
            Prefetch& prefetch) const;

  /// Cholesky, where the three matrices are one. Reads and writes only the blocks that meet the
  /// lower triangle, and leaves zeros above the diagonal there. Also finds the reciprocals.
  void factor(Prefetch& prefetch) const;
};

/// A larger matrix leaves no room in the cache for the next one.
inline constexpr int kMaxPrefetchedSize = 256;

/// Covers columns [start, end) of a block of rows with move(column, count). The
/// hardware is slow to follow long rows, so those go in stretches, between which the block from
/// `next_row` on is fetched. That may be outside the matrix.
template <class T, class Move>
HWY_INLINE void in_stretches(const Stack<const T>& matrix, int next_row, int start, int end,
                             const Move& move) {
  if (matrix.rows <= kMaxPrefetchedSize || matrix.col_stride != 1) return move(start, end - start);
  constexpr Index kSize = sizeof(T);
  constexpr int kStretch = 4 * kCacheLine / kSize;
  for (int col = start; col < end; col += kStretch) {
    for (Index row = next_row; row < next_row + kLanes<T>; ++row) {
      const std::uintptr_t next =
          reinterpret_cast<std::uintptr_t>(matrix.data) + (row * matrix.row_stride + col) * kSize;
      for (Index at = 0; at < kStretch * kSize; at += kCacheLine)
        prefetch_line<Cache::l1>(next + at);
    }
    move(col, std::min(kStretch, end - col));
  }
}

/// The blocks of a square tile that meet a triangle, or all of them.
enum class Region : std::uint8_t { whole, lower, upper };

/// load_tile() for a region, in the matrix's order in memory. Ticks at about the pace of a sweep.
/// Only Region::lower can have its padding first.
template <class T>
void load_region(const Stack<const T>& from, const Tile<T>& tile, Region region, Prefetch& prefetch,
                 RowPlaces<T> places = {});

/// The reverse, which writes zeros outside the region.
template <class T>
void store_region(const Tile<T>& tile, const Stack<T>& to, Region region, Prefetch& prefetch,
                  RowPlaces<T> places = {});

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
