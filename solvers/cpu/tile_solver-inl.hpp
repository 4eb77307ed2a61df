// Inverts or solves one matrix of any size: scales it into a tile, eliminates with panels or
// LAPACK, and screens the result before any of it is written.

#if defined(SHOAL_SOLVERS_CPU_TILE_SOLVER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_TILE_SOLVER_INL
#undef SHOAL_SOLVERS_CPU_TILE_SOLVER_INL
#else
#define SHOAL_SOLVERS_CPU_TILE_SOLVER_INL
#endif

#include <algorithm>
#include <cmath>
#include <numeric>

#include "shoal/status.hpp"
#include "solvers/cpu/panels-inl.hpp"
#include "solvers/cpu/screen-inl.hpp"
#include "src/cpu/blas.hpp"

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
        a_(Tile<T>::take(n, Index{n} + most_right_sides, arena)),
        x_(Tile<T>::take(n, most_right_sides, arena)),
        panels_(n, arena),
        row_scales_(arena.take<R>(round_up(n, kWidth))),
        weights_(arena.take<R>(round_up(n, kWidth))),
        row_weights_(arena.take<R>(round_up(n, kWidth))),
        side_sizes_(arena.take<R>(most_right_sides)),
        steps_(arena.take<int>(n)),
        lapack_work_(arena.take<T>(uses_lapack() ? Index{n} * kLapackBlock : 0)) {}

  Verdict invert(const Stack<const T>& a, Prefetch& prefetch) {
    load(a);
    if (uses_lapack()) {
      factor_with_lapack(n_);
      Blas<T>::getri(n_, elements(a_), leading_dimension(), steps_, lapack_work_,
                     n_ * kLapackBlock);
      convert_tile(a_, n_, false);
      // The form in which the panels leave an inverse, for pivots of 1 on the diagonal.
      std::iota(panels_.pivot_rows(), panels_.pivot_rows() + n_, 0);
      for (int block = 0; block < a_.blocks; ++block) {
        Pack<T>::all(-1).store(panels_.factors().at(block, 0));
      }
    } else {
      panels_.template eliminate<true>(a_, n_, prefetch);
    }
    return screen_inverse();
  }

  /// Row k of the inverse is row pivot_rows[k] of the tile, and likewise in reverse for columns.
  HWY_NOINLINE void store_inverse(const Stack<T> x) const {
    const Tile<T> a = a_;
    const int* const steps = steps_;
    const R* const scales = row_scales_;
    for (int block = 0; block < a.blocks; ++block) {
      Lines<R> lines;
      for (int lane = 0; lane < kWidth; ++lane) {
        lines[lane] = reals(&x(steps[std::min(block * kWidth + lane, a.rows - 1)], 0));
      }
      const Pack<T> factors = negate(panels_.factors().get(block, 0));
      write_across<R>(lines, x.cols * kParts<T>, [&](Index i) SHOAL_INLINE_LAMBDA {
        const Index col = i >> (kParts<T> - 1);
        const Pack<T> values = mul(a.get(block, steps[col]), factors);
        const auto part = kIsComplex<T> && (i & 1) != 0 ? values.part.back() : values.part[0];
        return hn::Mul(part, splat<T>(scales[col]));
      });
    }
  }

  Verdict solve(const Stack<const T>& a, const Stack<const T>& b, Prefetch& prefetch) {
    const int cols = static_cast<int>(b.cols);
    load(a);
    const Tile<T> sides = a_.from_column(n_);
    load_tile<T>(b, sides, nullptr);
    scale_tile(sides, cols, row_scales_, side_sizes_);
    if (uses_lapack()) {
      factor_with_lapack(n_ + cols);
      Blas<T>::getrs(n_, cols, elements(a_), leading_dimension(), steps_, elements(sides),
                     leading_dimension());
      convert_tile(sides, cols, false);
      return screen_solution(sides, 1, b);
    }
    panels_.template eliminate<false>(a_, n_ + cols, prefetch);
    panels_.back_substitute(a_, cols, x_);
    return screen_solution(x_, -1, b);
  }

  void store_solution(const Stack<T>& x) const { store_tile(x_, x); }

  /// What the pivots of the last elimination say on their own.
  [[nodiscard]] Status::Code pivot_status() const {
    for (int k = 0; k < n_; ++k) {
      if (panels_.pivot_sizes()[k] == 0) return Status::singular;
      if (!std::isfinite(panels_.pivot_sizes()[k])) return Status::non_finite;
    }
    return Status::ok;
  }

 private:
  static constexpr int kLapackBlock = 64;

  [[nodiscard]] bool uses_lapack() const { return n_ > kMaxPanelSize; }
  [[nodiscard]] int leading_dimension() const { return a_.blocks * kWidth; }
  static T* elements(const Tile<T>& tile) { return reinterpret_cast<T*>(tile.data); }
  [[nodiscard]] HWY_INLINE Vec<T> by_row(const R* values, int block) const {
    return hn::IfThenElseZero(a_.real_rows(block),
                              hn::Load(Tag<T>(), values + Index{block} * kWidth));
  }
  static HWY_INLINE Vec<T> total(Vec<T> values) { return hn::SumOfLanes(Tag<T>(), values); }
  static HWY_INLINE bool all(Mask<T> mask) { return hn::AllTrue(Tag<T>(), mask); }

  void load(const Stack<const T>& a) {
    load_tile(a, a_, row_scales_);
    row_sizes_to_scales(a_, row_scales_);
    scale_tile(a_, n_, row_scales_, weights_);
  }

  void factor_with_lapack(int cols) {
    convert_tile(a_, cols, true);
    Blas<T>::getrf(n_, elements(a_), leading_dimension(), steps_);
    for (Index k = 0; k < n_; ++k) {
      const T pivot = elements(a_)[k * leading_dimension() + k];
      panels_.pivot_sizes()[k] = std::abs(std::real(pivot)) + std::abs(std::imag(pivot));
    }
  }

  HWY_NOINLINE Verdict screen_inverse() {
    const Tile<T> a = a_;
    for (int k = 0; k < a.rows; ++k) {
      const int row = panels_.pivot_rows()[k];
      const R pivot = panels_.pivot_sizes()[k];
      steps_[row] = k;
      // LAPACK stops at a zero pivot. A pivot above its column's weight shows growth.
      row_weights_[row] = pivot > 0 ? std::max(pivot, weights_[k]) : kInfinity;
    }
    auto size = hn::Zero(Tag<T>());
    auto weighted_size = size;
    auto scales = size;
    for (int block = 0; block < a.blocks; ++block) {
      std::array<Vec<T>, 4> sums;
      sums.fill(hn::Zero(Tag<T>()));
      in_chunks<4>(0, a.rows, [&](int col, auto width) SHOAL_INLINE_LAMBDA {
        repeat(0, width, [&](int c) SHOAL_INLINE_LAMBDA {
          sums[c] = hn::Add(sums[c], magnitude(a.get(block, col + c)));
        });
      });
      const auto row_sums = hn::Mul(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])),
                                    magnitude(panels_.factors().get(block, 0)));
      size = hn::Add(size, row_sums);
      weighted_size = hn::MulAdd(row_sums, by_row(row_weights_, block), weighted_size);
      scales = hn::Add(scales, by_row(row_scales_, block));
    }
    weighted_size = total(weighted_size);
    if (!all(hn::And(inverse_is_in_range<T>(total(size), total(scales)),
                     hn::IsFinite(weighted_size)))) {
      return Verdict::unusable;
    }
    return all(inverse_is_modest<T>(weighted_size)) ? Verdict::trusted : Verdict::doubtful;
  }

  /// Also puts the solution, which is `sign` times `found`, into x_.
  HWY_NOINLINE Verdict screen_solution(const Tile<T> found, R sign, const Stack<const T>& b) {
    bool trusted = true;
    for (int block = 0; block < a_.blocks; ++block) {
      const auto sound = pivot_is_sound<T>(by_row(panels_.pivot_sizes(), block),
                                           by_row(weights_, block), splat<T>(pivot_noise<T>(n_)));
      trusted &= hn::AllFalse(Tag<T>(), hn::AndNot(sound, a_.real_rows(block)));
    }
    for (Index col = 0; col < b.cols; ++col) {
      auto weighted_size = hn::Zero(Tag<T>());
      for (int block = 0; block < a_.blocks; ++block) {
        const Pack<T> values = zero_unless(a_.real_rows(block), found.get(block, col));
        scale(values, splat<T>(sign)).store(x_.at(block, col));
        weighted_size = hn::MulAdd(magnitude(values), by_row(weights_, block), weighted_size);
      }
      // The size before scaling matters only for telling zeros from underflow.
      bool given = side_sizes_[col] != 0;
      for (Index row = 0; !given && row < n_; ++row) given = b(row, col) != T{};
      trusted &= all(solution_is_modest<T>(total(weighted_size), splat<T>(given ? 1 : 0),
                                           splat<T>(side_sizes_[col])));
    }
    return trusted ? Verdict::trusted : Verdict::unusable;
  }

  static constexpr R kInfinity = std::numeric_limits<R>::infinity();

  int n_;
  /// The matrix, then the right-hand sides.
  Tile<T> a_;
  Tile<T> x_;
  Panels<T> panels_;
  R* row_scales_;
  /// Of each column, and the same in the order of their pivot rows.
  R* weights_;
  R* row_weights_;
  R* side_sizes_;
  /// The step at which each row was the pivot, or LAPACK's pivots while it works.
  int* steps_;
  T* lapack_work_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
