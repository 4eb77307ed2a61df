// LU and Cholesky of one matrix in a tile, by panels and sweeps, or by LAPACK if it is large.
// Operands have contiguous lines. Each call returns whether it vouches for the result, and writes
// nothing unless it does.

#if defined(SHOAL_SOLVERS_CPU_FACTOR_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_FACTOR_TILES_INL
#undef SHOAL_SOLVERS_CPU_FACTOR_TILES_INL
#else
#define SHOAL_SOLVERS_CPU_FACTOR_TILES_INL
#endif

#include <algorithm>
#include <cmath>

#include "solvers/cpu/careful_factor.hpp"
#include "solvers/cpu/sweep-inl.hpp"
#include "solvers/cpu/tile_solver-inl.hpp"
#include "solvers/determinant.hpp"
#include "solvers/singularity.hpp"
#include "src/cpu/blas.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

static_assert(kMaxOwnFactor <= kMaxPanelSize);

template <class T>
HWY_INLINE T entry_of(const Tile<T> a, int row, int col) {
  return get_lane<T>(a.column(col) + Tile<T>::offset(row));
}

/// Returns `call(elements, leading dimension)`, during which the tile is an ordinary array.
template <class T, class Call>
bool as_array(const Tile<T> a, const Call& call) {
  convert_tile(a, a.rows, true);
  const bool result =
      call(reinterpret_cast<T*>(a.data), static_cast<int>(a.column_size() / kParts<T>));
  convert_tile(a, a.rows, false);
  return result;
}

template <class T>
class TileLu {
  using R = Real<T>;
  static constexpr int kWidth = kLanes<T>;

 public:
  TileLu(int n, const Recipe& recipe, Arena& arena)
      : recipe_(recipe),
        a_(Tile<T>::take(n, n, arena)),
        order_(n, arena),
        panels_(n, arena, &order_),
        by_row_(arena.take<R>(round_up(n, kWidth))),
        by_column_(arena.take<R>(n)) {}

  static Index ticks(Index n) { return Panels<T>::ticks(n, n, false); }
  static bool can_write(const Stack<T>& x) { return x.col_stride == 1; }

  bool run(const FactorOperands<T>& operands, Prefetch& prefetch) {
    const int n = a_.rows;
    load_tile(operands.a, a_, recipe_.finds_determinant() ? by_row_ : nullptr);
    if (recipe_.shifts) shift();
    if (recipe_.finds_determinant()) {
      row_sizes_to_scales(a_, by_row_);
      scale_tile(a_, n, by_row_, by_column_);
    }
    order_.reset();
    if (n > kMaxOwnFactor) {
      as_array(a_, [&](T* a, int lda) { return Blas<T>::getrf(n, a, lda, order_.pivots()), true; });
    } else {
      factor_in_panels(panels_, a_, prefetch);
    }
    if (recipe_.finds_determinant()) return store_determinant(operands);
    if (!finish_factors()) return false;
    store_factors(operands.x);
    for (int k = 0; k < n; ++k) operands.pivots(k, 0) = order_.pivots()[k];
    return true;
  }

 private:
  void shift() const {
    const Tile<T> a = a_;
    const Pack<T> alpha = Pack<T>::all(recipe_.alpha.as<T>());
    const Pack<T> beta = Pack<T>::all(recipe_.beta.as<T>());
    for (int col = 0; col < a.rows; ++col) {
      R* const diagonal = a.column(col) + Tile<T>::offset(col);
      const Pack<T> shifted = mul_add(beta, Pack<T>::broadcast(diagonal), alpha);
      for (int block = 0; block < a.blocks; ++block)
        mul(beta, a.get(block, col)).store(a.at(block, col));
      shifted.store_lane(diagonal);
    }
  }

  [[nodiscard]] HWY_INLINE Pack<T> pivot(int k) const {
    return Pack<T>::broadcast(a_.column(k) + Tile<T>::offset(order_.row_at(k)));
  }

  bool store_determinant(const FactorOperands<T>& operands) const {
    Determinant<T> product;
    for (int k = 0; k < a_.rows; ++k) {
      if (!hn::AllTrue(Tag<T>(), has_reciprocal(pivot(k), kLeastScaledPivot<T>))) return false;
      const T value = entry_of(a_, order_.row_at(k), k);
      product.mantissa *= order_.pivots()[k] == k + 1 ? value : -value;
      if (k % 2 == 1) product.multiply(1);  // Two such pivots cannot take it out of range.
      product.exponent -= exponent_of(by_row_[k]);
    }
    // LAPACK may skip the products with zero that take NaN to a pivot.
    if (a_.rows > kMaxOwnFactor && !is_finite(operands.a)) return false;
    return product.store(recipe_.task, operands.x.data, operands.real.data);
  }

  /// Divides L's columns by their pivots, which the panels have not.
  bool finish_factors() const {
    const Tile<T> a = a_;
    const bool divides = a.rows <= kMaxOwnFactor;
    for (int row = 0; row < a.blocks * kWidth; ++row) {
      by_row_[row] = static_cast<R>(row < a.rows && divides ? order_.place_of(row) : 0);
    }
    Mask<T> sound = hn::FirstN(Tag<T>(), kWidth);
    auto watch = hn::Zero(Tag<T>());
    for (int col = 0; col < a.rows; ++col) {
      sound = hn::And(sound, has_reciprocal(pivot(col)));
      const Pack<T> reciprocal = negate(negative_reciprocal(pivot(col)));
      auto in_column = hn::Zero(Tag<T>());
      for (Index block = 0; block < a.blocks; ++block) {
        const auto below =
            hn::Gt(hn::Load(Tag<T>(), by_row_ + block * kWidth), splat<T>(static_cast<R>(col)));
        const Pack<T> values = a.get(block, col);
        in_column = watch_finite(in_column, values);
        select(below, mul(values, reciprocal), values).store(a.at(block, col));
      }
      watch = hn::Add(watch, in_column);
    }
    return hn::AllTrue(Tag<T>(), hn::And(sound, hn::Eq(watch, hn::Zero(Tag<T>()))));
  }

  void store_factors(const Stack<T> x) const {
    const Tile<T> a = a_;
    for (int block = 0; block < a.blocks; ++block) {
      Lines<R> lines;
      for (int lane = 0; lane < kWidth; ++lane) {
        lines[lane] = reals(&x(order_.place_of(std::min(block * kWidth + lane, a.rows - 1)), 0));
      }
      const R* const source = a.at(block, 0);
      write_across<R>(lines, x.cols * kParts<T>, [&](Index i) SHOAL_INLINE_LAMBDA {
        return hn::Load(Tag<T>(), source + a.along_row(i));
      });
    }
  }

  const Recipe& recipe_;
  Tile<T> a_;
  Interchanges order_;
  Panels<T> panels_;
  R* by_row_;
  R* by_column_;
};

template <class T>
class TileCholesky {
  using R = Real<T>;
  using Ending = typename Sweep<T>::Ending;
  static constexpr int kWidth = kLanes<T>;
  static constexpr int kStep = Sweep<T>::kColumns;

 public:
  TileCholesky(int n, const Recipe& recipe, Arena& arena)
      : recipe_(recipe),
        a_(Tile<T>::take(n, n, arena)),
        y_(Tile<T>::take(n, recipe.inverts() && n <= kMaxOwnFactor ? n : 0, arena)),
        reciprocals_(Tile<T>::take(n, 1, arena)),
        given_(arena.take<R>(n)),
        roots_(arena.take<R>(n)) {}

  static Index ticks(Index n) {
    Index count = 0;
    for (Index j = 0; j < n; j += kStep) {
      const Index chunks =
          ceil_div<Index>(ceil_div<Index>(n, kWidth) - j / kWidth, Sweep<T>::kBlocks);
      count += chunks * (ceil_div<Index>(j, Sweep<T>::kTickEvery) + std::min<Index>(kStep, n - j));
    }
    return count;
  }
  static bool can_write(const Stack<T>& x) { return x.has_contiguous_lines(); }

  bool run(const FactorOperands<T>& operands, Prefetch& prefetch) {
    const int n = a_.rows;
    load_tile<T>(recipe_.transposed ? operands.a.transposed() : operands.a, a_, nullptr);
    for (int k = 0; k < n; ++k) given_[k] = diagonal(k);
    if (n <= kMaxOwnFactor) {
      const Sweep<T> sweep{a_, a_, a_, reciprocals_, roots_};
      for (int j = 0; j < n; j += kStep)
        sweep.step(j, 1, j / kWidth, a_.blocks, 0, j, false, Ending::factor, prefetch);
    } else {
      keep_lower(given_);
      if (!as_array(a_, [&](T* a, int lda) { return Blas<T>::potrf(n, a, lda); })) return false;
      for (int k = 0; k < n; ++k) roots_[k] = diagonal(k);
    }
    // A value that is not finite always reaches the diagonal.
    for (int k = 0; k < n; ++k) {
      if (!(roots_[k] * roots_[k] > kTrustedMargin<T> * given_[k])) return false;
    }
    if (!recipe_.inverts()) {
      keep_lower(roots_);
    } else if (!invert()) {
      return false;
    }
    store_tile(a_, recipe_.transposed ? operands.x.transposed() : operands.x);
    return true;
  }

 private:
  [[nodiscard]] HWY_INLINE R diagonal(int k) const { return a_.column(k)[Tile<T>::offset(k)]; }

  static HWY_INLINE void clear(const Tile<T> a, int col, int blocks) {
    for (int block = 0; block < blocks; ++block) Pack<T>::all(0).store(a.at(block, col));
  }

  /// Clears the upper triangle, and sets the diagonal.
  void keep_lower(const R* values) const {
    const Tile<T> a = a_;
    const Vec<T> lanes = hn::Iota(Tag<T>(), 0);
    for (int col = 0; col < a.rows; ++col) {
      const int block = col / kWidth;
      const Vec<T> lane = splat<T>(static_cast<R>(col % kWidth));
      clear(a, col, block);
      const Pack<T> above =
          real_pack<T>(hn::IfThenElseZero(hn::Eq(lanes, lane), splat<T>(values[col])));
      select(hn::Gt(lanes, lane), a.get(block, col), above).store(a.at(block, col));
    }
  }

  /// The inverse is Y Y^H, where Y L^H = I.
  bool invert() const {
    const Tile<T> a = a_;
    const int n = a.rows;
    R sign = 1;
    if (n > kMaxOwnFactor) {
      as_array(a, [&](T* elements, int lda) { return Blas<T>::potri(n, elements, lda), true; });
    } else {
      Prefetch idle;
      for (int col = 0; col < n; ++col) {
        clear(y_, col, a.blocks);
        y_.column(col)[Tile<T>::offset(col)] = 1;
      }
      const Sweep<T> solve{y_, y_, a, reciprocals_};
      for (int j = 0; j < n; j += kStep)
        solve.step(j, 1, 0, j / kWidth + 1, 0, j, true, Ending::substitute, idle);
      for (int col = 0; col < n; ++col) clear(a, col, a.blocks);
      const Sweep<T> square{a, y_, y_, reciprocals_};
      for (int j = 0; j < n; j += kStep)
        square.step(j, 1, j / kWidth, a.blocks, j, n, true, Ending::none, idle);
      sign = -1;
    }
    R weight = 0;
    for (int col = 0; col < n; ++col) {
      for (int block = col / kWidth; block < a.blocks; ++block)
        scale(a.get(block, col), splat<T>(sign)).store(a.at(block, col));
      R* const column = a.column(col);
      for (int row = 0; row < col; ++row) {
        T value = entry_of(a, col, row);
        if constexpr (kIsComplex<T>) value = std::conj(value);
        set_lane(column + Tile<T>::offset(row), value);
      }
      set_lane(column + Tile<T>::offset(col), T{diagonal(col)});
      weight += given_[col] * diagonal(col);
    }
    return weight * kTrustedMargin<T> < 1;
  }

  const Recipe& recipe_;
  Tile<T> a_;
  Tile<T> y_;
  Tile<T> reciprocals_;
  /// The diagonals of the matrix and of its factor.
  R* given_;
  R* roots_;
};

/// The condition number, from the inverse.
template <class T>
class TileCondition {
 public:
  TileCondition(int n, const Recipe&, Arena& arena)
      : solver_(n, 0, arena),
        inverse_(Stack<T>::row_major(arena.take<T>(Index{n} * n), n, n)),
        sums_(arena.take<double>(n)) {}

  static Index ticks(Index n) { return Panels<T>::ticks(n, n, true); }
  static bool can_write(const Stack<T>&) { return true; }

  bool run(const FactorOperands<T>& operands, Prefetch& prefetch) {
    if (solver_.invert(operands.a, prefetch) == Verdict::unusable) return false;
    solver_.store_inverse(inverse_);
    const double norm = one_norm(operands.a, sums_);
    const double inverse_norm = one_norm<T>(inverse_, sums_);
    // Beyond these, the squares in a modulus may have left the range.
    const auto is_moderate = [](double value) { return value > 0x1p-400 && value < 0x1p400; };
    *operands.real.data = static_cast<Real<T>>(std::max(norm * inverse_norm, 1.0));
    return is_moderate(norm) && is_moderate(inverse_norm);
  }

 private:
  TileSolver<T> solver_;
  Stack<T> inverse_;
  double* sums_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
