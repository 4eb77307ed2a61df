// Inverts or solves one matrix of any size: scales it into a tile, eliminates with panels, RowLu
// or LAPACK, and screens the result before any of it is written.

#if defined(SHOAL_SOLVERS_CPU_TILE_SOLVER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_TILE_SOLVER_INL
#undef SHOAL_SOLVERS_CPU_TILE_SOLVER_INL
#else
#define SHOAL_SOLVERS_CPU_TILE_SOLVER_INL
#endif

#include <cstdint>
#include <limits>

#include "shoal/status.hpp"
#include "solvers/cpu/panels-inl.hpp"
#include "solvers/cpu/row_lu-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

enum class Verdict : std::uint8_t {
  trusted,
  /// Finite and in range, but the matrix may be singular.
  doubtful,
  unusable,
};

/// Operands must have contiguous lines, and the inverse contiguous rows.
template <class T>
class TileSolver {
  using R = Real<T>;
  static constexpr int kWidth = kLanes<T>;

 public:
  TileSolver(int n, int most_right_sides, Arena& arena)
      : n_(n),
        a_(Tile<T>::take(n, Index{n} + (uses_lapack() ? most_right_sides : 0), arena)),
        x_(Tile<T>::take(most_right_sides, n, arena)),
        panels_(n, arena),
        lu_(uses_lapack() ? 0 : n, most_right_sides, arena),
        row_scales_(arena.take<R>(round_up(n, kWidth))),
        weights_(arena.take<R>(round_up(n, kWidth))),
        row_weights_(arena.take<R>(round_up(n, kWidth))),
        column_scales_(arena.take<R>(Index{n} * kWidth)),
        side_sizes_(arena.take<R>(round_up(most_right_sides, kWidth))),
        steps_(arena.take<int>(n)),
        lapack_work_(arena.take<T>(uses_lapack() ? Index{n} * kLapackBlock : 0)) {}

  Verdict invert(const Stack<const T>& a, Prefetch& prefetch);

  /// Row k of the inverse is row pivot_rows[k] of the tile, and likewise in reverse for columns.
  void store_inverse(const Stack<T> x) const;

  Verdict solve(const Stack<const T>& a, const Stack<const T>& b, Prefetch& prefetch);

  void store_solution(const Stack<T>& x) const;

  /// What the pivots of the last elimination say on their own.
  [[nodiscard]] Status::Code pivot_status() const;

  [[nodiscard]] R least_pivot() const {
    return *std::min_element(panels_.pivot_sizes(), panels_.pivot_sizes() + n_);
  }

 private:
  static constexpr int kLapackBlock = 64;

  [[nodiscard]] bool uses_lapack() const { return n_ > kMaxOwnFactor; }
  [[nodiscard]] int leading_dimension() const {
    return static_cast<int>(a_.column_size() / kParts<T>);
  }
  static T* elements(const Tile<T>& tile) { return reinterpret_cast<T*>(tile.data); }
  [[nodiscard]] HWY_INLINE Vec<T> by_row(const R* values, int block) const {
    return hn::IfThenElseZero(a_.real_rows(block),
                              hn::LoadU(Tag<T>(), values + Index{block} * kWidth));
  }
  static HWY_INLINE Vec<T> total(Vec<T> values) { return hn::SumOfLanes(Tag<T>(), values); }
  static HWY_INLINE bool all(Mask<T> mask) { return hn::AllTrue(Tag<T>(), mask); }

  void load(const Stack<const T>& a);

  void factor_with_lapack(int cols);

  Verdict screen_inverse();

  Verdict solve_with_lapack(const Stack<const T>& a, const Stack<const T>& b);

  Verdict screen_solution(const R* weights, const R* side_sizes, const Stack<const T>& b);

  static constexpr R kInfinity = std::numeric_limits<R>::infinity();

  int n_;
  /// Whether both sides of the matrix are scaled as are_wild() describes.
  bool is_wild_ = false;
  /// The matrix, and for LAPACK the right-hand sides.
  Tile<T> a_;
  /// The transpose of the solution.
  Tile<T> x_;
  Panels<T> panels_;
  RowLu<T> lu_;
  R* row_scales_;
  /// Of each column, and the same in the order of their pivot rows.
  R* weights_;
  R* row_weights_;
  R* column_scales_;
  R* side_sizes_;
  /// The step at which each row was the pivot, or LAPACK's pivots while it works.
  int* steps_;
  T* lapack_work_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
