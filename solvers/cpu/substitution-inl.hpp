// Forward and back substitution with given factors, one system at a time.
//
// M is the factors, or their transpose if the recipe says so. LU then solves with its lower and its
// upper triangle, and Cholesky with its lower triangle and the adjoint of that. A conjugated matrix
// costs nothing, since conj(M) x = b is M conj(x) = conj(b).

#if defined(SHOAL_SOLVERS_CPU_SUBSTITUTION_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_SUBSTITUTION_INL
#undef SHOAL_SOLVERS_CPU_SUBSTITUTION_INL
#else
#define SHOAL_SOLVERS_CPU_SUBSTITUTION_INL
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "solvers/cpu/sweep-inl.hpp"
#include "solvers/parts.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

/// Whether the lower triangle, or the upper, has a diagonal of ones that is not stored.
constexpr bool has_unit_diagonal(const Recipe& recipe, bool lower) {
  return !recipe.is_hermitian() && lower != recipe.transposed;
}

/// One matrix of any size. A single right-hand side is a column of packs. Several are the rows of
/// a tile, which go through sweeps. Operands have contiguous lines.
template <class T>
class TileSubstitution {
  using R = Real<T>;
  static constexpr int kWidth = kLanes<T>;

 public:
  static constexpr int kMaxSides = 2 * Sweep<T>::kBlocks * kWidth;

  /// With `in_strips`, for one right-hand side, M is not kept: each block of its rows is copied
  /// when its turn comes, and so stays in the L1 cache. The arithmetic is the same.
  TileSubstitution(int n, Index sides, bool in_strips, const Recipe& recipe, Arena& arena)
      : recipe_(recipe),
        single_(sides == 1),
        in_strips_(in_strips),
        lower_(Tile<T>::take(in_strips ? kWidth : n, n, arena)),
        upper_(recipe.is_hermitian() && !in_strips ? Tile<T>::take(n, n, arena) : lower_),
        reciprocals_(Tile<T>::take(n, 2, arena)),
        x_(single_ ? Tile<T>::take(n, 1, arena) : Tile<T>::take(kMaxSides, n, arena)) {}

  void load(const Stack<const T>& factors, Prefetch& prefetch) {
    m_ = recipe_.transposed ? factors.transposed() : factors;
    sound_ = true;
    if (in_strips_) return;
    load_region<T>(m_, lower_, recipe_.is_hermitian() ? Region::lower : Region::whole, prefetch);
    if (recipe_.is_hermitian()) load_region<T>(m_.transposed(), upper_, Region::upper, prefetch);
    for (int block = 0; block < lower_.blocks; ++block)
      invert_diagonal(lower_.rows_from(block, lower_.rows_in(block)), block);
  }

  /// Solves for at most kMaxSides columns. Returns whether it vouches for them, and writes nothing
  /// unless it does.
  bool solve(const FactorOperands<T>& operands, Prefetch& prefetch) {
    const auto sides = static_cast<int>(operands.b.cols);
    if (!single_) x_ = x_.rows_from(0, sides);
    load_tile<T>(single_ ? operands.b : operands.b.transposed(), x_, nullptr);
    if (!recipe_.transposed && !exchange(operands.given_pivots)) return false;
    // Sweeps conjugate M.
    const bool flipped = recipe_.conjugated == single_;
    if (flipped) conjugate_sides();
    substitute(true, prefetch);
    if (!sound_) return false;
    if (recipe_.is_hermitian()) conjugate_sides();
    substitute(false, prefetch);
    if (flipped != recipe_.is_hermitian()) conjugate_sides();
    // Any value that is not finite reaches the last unknown.
    for (int side = 0; side < sides; ++side) {
      if (!is_finite_value(get_lane<T>(x_.data + Tile<T>::offset(side)))) return false;
    }
    if (recipe_.transposed && !exchange(operands.given_pivots)) return false;
    store_tile(x_, single_ ? operands.x : operands.x.transposed());
    return true;
  }

 private:
  /// `strip` is one block of M's rows.
  HWY_INLINE void invert_diagonal(const Tile<T> strip, int block) {
    Pack<T> diagonal = Pack<T>::all(1);
    for (int lane = 0; lane < strip.rows; ++lane) {
      diagonal = select(is_row<T>(hn::Iota(Tag<T>(), 0), lane), strip.get(0, block * kWidth + lane),
                        diagonal);
    }
    sound_ &= hn::AllTrue(Tag<T>(), has_reciprocal(diagonal));
    reciprocal_of(diagonal).store(reciprocals_.at(block, 0));
    Pack<T>::all(1).store(reciprocals_.at(block, 1));
  }

  /// One block of rows, as far as they meet the triangle.
  HWY_INLINE Tile<T> strip_of(int block, bool lower, Prefetch& prefetch) {
    const int count = x_.rows_in(block);
    if (!in_strips_) return (lower ? lower_ : upper_).rows_from(block, count);
    const Stack<const T> m = !lower && recipe_.is_hermitian() ? m_.transposed() : m_;
    const int first = block * kWidth;
    const int start = lower ? 0 : first;
    const int end = lower ? first + count : x_.rows;
    const Tile<T> strip = lower_.rows_from(0, count);
    const auto move = [&](int col, int cols) SHOAL_INLINE_LAMBDA {
      load_tile<T>({&m(first, col), count, cols, 0, m.row_stride, m.col_stride},
                   strip.from_column(col), nullptr);
    };
    in_stretches(m, lower ? first + kWidth : first - kWidth, start, end, move);
    for (int i = start; i < end; i += 32) prefetch.tick();
    if (lower) invert_diagonal(strip, block);
    return strip;
  }

  bool exchange(const Stack<const std::int32_t>& pivots) const {
    const Tile<T> x = x_;
    const auto n = static_cast<int>(pivots.rows);  // Cholesky has none.
    for (int step = 0; step < n; ++step) {
      const int k = recipe_.transposed ? n - 1 - step : step;
      if (pivots(k, 0) <= k || pivots(k, 0) > n) return false;
      const int row = pivots(k, 0) - 1;
      if (single_) {
        const T old = get_lane<T>(x.data + Tile<T>::offset(k));
        set_lane(x.data + Tile<T>::offset(k), get_lane<T>(x.data + Tile<T>::offset(row)));
        set_lane(x.data + Tile<T>::offset(row), old);
        continue;
      }
      for (int block = 0; block < x.blocks; ++block) {
        const Pack<T> old = x.get(block, k);
        x.get(block, row).store(x.at(block, k));
        old.store(x.at(block, row));
      }
    }
    return true;
  }

  void conjugate_sides() const {
    for (int col = 0; kIsComplex<T> && col < (single_ ? 1 : lower_.rows); ++col) {
      for (int block = 0; block < x_.blocks; ++block)
        conjugate(x_.get(block, col)).store(x_.at(block, col));
    }
  }

  HWY_NOINLINE void substitute(bool lower, Prefetch& prefetch) {
    const Tile<T> m = lower ? lower_ : upper_;
    const Tile<T> reciprocals = reciprocals_.from_column(has_unit_diagonal(recipe_, lower) ? 1 : 0);
    if (single_) {
      for (int step = 0; step < x_.blocks; ++step) {
        const int block = lower ? step : x_.blocks - 1 - step;
        solve_block(strip_of(block, lower, prefetch), reciprocals, block, lower, prefetch);
      }
      return;
    }
    const int n = m.rows;
    const Sweep<T> sweep{x_, x_, m, reciprocals};
    using Ending = typename Sweep<T>::Ending;
    constexpr int kStep = Sweep<T>::kColumns;
    for (int j = 0; lower && j < n; j += kStep)
      sweep.step(j, 0, x_.blocks, 0, j, Ending::forward, prefetch);
    for (int j = (n - 1) / kStep * kStep; !lower && j >= 0; j -= kStep) {
      sweep.step(j, 0, x_.blocks, std::min(j + kStep, n), n, Ending::backward, prefetch);
    }
  }

  /// Finds one pack of a single right-hand side's unknowns.
  HWY_INLINE void solve_block(const Tile<T> strip, const Tile<T> reciprocals, int block, bool lower,
                              Prefetch& prefetch) const {
    const int first = block * kWidth;
    const int count = strip.rows;
    const int n = x_.rows;
    const R* const x = x_.data;
    // Four sums, and the latest unknowns last, so that little has to wait for them.
    std::array<Pack<T>, 4> sums;
    sums.fill(Pack<T>::all(0));
    sums[0] = negate(x_.get(block, 0));
    in_chunks<4>(
        0, lower ? first : n - first - count, [&](int step, auto width) SHOAL_INLINE_LAMBDA {
          repeat(0, width, [&](int c) SHOAL_INLINE_LAMBDA {
            const int k = lower ? step + c : n - 1 - step - c;
            sums[c] = mul_add(strip.get(0, k), Pack<T>::broadcast(x + Tile<T>::offset(k)), sums[c]);
          });
        });
    Pack<T> negative_rest = Pack<T>::of([&](int p) SHOAL_INLINE_LAMBDA {
      return hn::Add(hn::Add(sums[0].part[p], sums[1].part[p]),
                     hn::Add(sums[2].part[p], sums[3].part[p]));
    });
    const Pack<T> factors = negate(reciprocals.get(block, 0));
    const Vec<T> lanes = hn::Iota(Tag<T>(), 0);
    for (int step = 0; step < count; ++step) {
      const int lane = lower ? step : count - 1 - step;
      const Pack<T> known = spread(mul(negative_rest, factors), lane);
      const Vec<T> here = row_number<T>(lane);
      negative_rest =
          select(lower ? hn::Gt(lanes, here) : hn::Lt(lanes, here),
                 mul_add(strip.get(0, first + lane), known, negative_rest), negative_rest);
      if (step % 4 == 0) prefetch.tick();
    }
    mul(negative_rest, factors).store(x_.at(block, 0));
  }

  const Recipe& recipe_;
  bool single_;
  bool in_strips_;
  Stack<const T> m_;
  /// Whether the diagonal can be trusted, as far as it has been seen.
  bool sound_ = true;
  Tile<T> lower_;
  Tile<T> upper_;
  /// Of the diagonal, and a column of ones.
  Tile<T> reciprocals_;
  Tile<T> x_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
