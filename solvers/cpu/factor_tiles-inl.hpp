// LU and Cholesky of one matrix in a tile, by RowLu and sweeps, or by LAPACK if it is large.
// Operands have contiguous lines. Each call returns whether it vouches for the result, and writes
// nothing unless it does.

#if defined(SHOAL_SOLVERS_CPU_FACTOR_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHOAL_SOLVERS_CPU_FACTOR_TILES_INL
#undef SHOAL_SOLVERS_CPU_FACTOR_TILES_INL
#else
#define SHOAL_SOLVERS_CPU_FACTOR_TILES_INL
#endif

#include <algorithm>
#include <array>
#include <limits>

#include "solvers/cpu/careful_factor.hpp"
#include "solvers/cpu/sweep-inl.hpp"
#include "solvers/cpu/tile_solver-inl.hpp"
#include "solvers/determinant.hpp"
#include "src/cpu/blas.hpp"

HWY_BEFORE_NAMESPACE();
namespace shoal::cpu::HWY_NAMESPACE {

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
        own_(n <= kMaxOwnFactor),
        lu_(own_ ? n : 0, 0, arena),
        a_(Tile<T>::take(n, own_ && !recipe.finds_determinant() ? 0 : n + 1, arena)),
        pivots_(arena.take<int>(n)),
        scales_(arena.take<R>(round_up(n, kWidth))),
        weights_(arena.take<R>(round_up(n, kWidth))),
        row_scratch_(arena.take<R>(round_up(n, kWidth))),
        column_scratch_(arena.take<R>(Index{n} * kWidth)) {}

  static bool can_write(const Stack<T>& x) {
    return x.rows > kMaxOwnFactor ? x.has_contiguous_lines() : x.col_stride == 1;
  }

  bool run(const FactorOperands<T>& operands, Prefetch& prefetch) {
    if (own_) {
      factor(operands.a, prefetch);
    } else if (!factor_with_lapack(operands.a, prefetch)) {
      return false;
    }
    return recipe_.finds_determinant() ? store_determinant(operands)
                                       : store_factors(operands, prefetch);
  }

 private:
  [[nodiscard]] Tile<T> diagonal() const { return own_ ? lu_.diagonal() : a_.from_column(a_.rows); }
  [[nodiscard]] const int* pivots() const { return own_ ? lu_.pivots() : pivots_; }

  template <class... Least>
  [[nodiscard]] bool pivots_have_reciprocals(Least... least) const {
    for (int block = 0; block < diagonal().blocks; ++block) {
      if (!hn::AllTrue(Tag<T>(), has_reciprocal(diagonal().get(block, 0), least...))) return false;
    }
    return true;
  }

  void factor(const Stack<const T>& matrix, Prefetch& prefetch) {
    const bool determinant = recipe_.finds_determinant();
    lu_.load(matrix, {}, determinant ? scales_ : nullptr, determinant, prefetch);
    if (determinant && has_unlike_rows(a_, scales_)) {
      load_scaled(matrix);  // For its better scales.
      lu_.load(matrix, {}, scales_, false, prefetch);
    }
    if (recipe_.shifts) shift(lu_.transposed(), lu_.padding());
    lu_.factor(!determinant, prefetch);
  }

  bool store_factors(const FactorOperands<T>& operands, Prefetch& prefetch) const {
    if (!pivots_have_reciprocals()) return false;
    own_ ? lu_.store_factors(operands.x, prefetch)
         : store_region(a_, operands.x, Region::whole, prefetch);
    const Stack<std::int32_t> to = operands.pivots;
    const int* const found = pivots();
    for (int k = 0; k < to.rows; ++k) to(k, 0) = found[k];
    return true;
  }

  [[nodiscard]] bool store_determinant(const FactorOperands<T>& operands) const {
    if (!pivots_have_reciprocals(kLeastScaledPivot<T>)) return false;
    const Tile<T> values = diagonal();
    const R* const weights = own_ ? lu_.weights() : weights_;
    for (int k = 0; k < values.rows; ++k) {
      const T pivot = entry_of(values, k, 0);
      const R size = std::abs(std::real(pivot)) + std::abs(std::imag(pivot));
      if (size < kCancelledPivot<T> * weights[k] || !std::isnormal(scales_[k])) return false;
    }
    return determinant_of(values, pivots())
        .store(recipe_.task, operands.x.data, operands.real.data);
  }

  void load_scaled(const Stack<const T>& matrix) const {
    HWY_NAMESPACE::load_scaled(matrix, a_, scales_, weights_, row_scratch_, column_scratch_);
  }

  void shift(const Tile<T> a, int padding) const {
    const Pack<T> alpha = Pack<T>::all(recipe_.alpha.as<T>());
    const Pack<T> beta = Pack<T>::all(recipe_.beta.as<T>());
    for (int col = 0; col < a.rows; ++col) {
      R* const diagonal = a.column(col) + Tile<T>::offset(col + padding);
      const Pack<T> shifted = mul_add(beta, Pack<T>::broadcast(diagonal), alpha);
      for (int block = 0; block < a.blocks; ++block)
        mul(beta, a.get(block, col)).store(a.at(block, col));
      shifted.store_lane(diagonal);
    }
  }

  /// Copies the diagonal to the column after the factors. Returns whether they are finite: LAPACK
  /// may skip the products with zero that take NaN to a pivot.
  bool factor_with_lapack(const Stack<const T>& matrix, Prefetch& prefetch) const {
    const Tile<T> a = a_;
    const int n = a.rows;
    recipe_.finds_determinant() ? load_scaled(matrix)
                                : load_region(matrix, a, Region::whole, prefetch);
    if (recipe_.shifts) shift(a, 0);
    as_array(a,
             [&](T* elements, int lda) { return Blas<T>::getrf(n, elements, lda, pivots_), true; });
    Pack<T>::all(1).store(a.at(a.blocks - 1, n));
    auto watch = hn::Zero(Tag<T>());
    for (int col = 0; col < n; ++col) {
      set_lane(a.column(n) + Tile<T>::offset(col), entry_of(a, col, col));
      auto in_column = hn::Zero(Tag<T>());
      for (int block = 0; block < a.blocks; ++block)
        in_column = watch_finite(in_column, a.get(block, col));
      watch = hn::Add(watch, in_column);
    }
    return hn::AllTrue(Tag<T>(), hn::Eq(watch, hn::Zero(Tag<T>())));
  }

  Determinant<T> determinant_of(const Tile<T> diagonal, const int* pivots) const {
    LaneProduct<T> lanes{};
    for (int block = 0; block < diagonal.blocks; ++block) {
      lanes.mantissa = mul(lanes.mantissa, diagonal.get(block, 0));
      lanes.normalise();
      lanes.divide_by_power(hn::IfThenElse(diagonal.real_rows(block),
                                           LaneValues<T>{scales_}.get(block), splat<T>(1)));
    }
    HWY_ALIGN std::array<T, kWidth> mantissas;
    lanes.mantissa.store_elements(mantissas.data());
    Determinant<T> product;
    for (const T mantissa : mantissas) product.mantissa *= mantissa;
    product.exponent = static_cast<Index>(hn::GetLane(hn::SumOfLanes(Tag<T>(), lanes.exponent)));
    int exchanges = 0;
    for (int k = 0; k < diagonal.rows; ++k) exchanges += pivots[k] == k + 1 ? 0 : 1;
    product.multiply(static_cast<R>(1 - exchanges % 2 * 2));
    return product;
  }

  const Recipe& recipe_;
  bool own_;
  RowLu<T> lu_;
  /// For LAPACK, and for finding scales.
  Tile<T> a_;
  int* pivots_;
  /// Of the rows and the columns, for a determinant.
  R* scales_;
  R* weights_;
  R* row_scratch_;
  R* column_scratch_;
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
        places_(recipe.inverts() || n > kMaxOwnFactor ? RowPlaces<T>()
                                                      : RowPlaces<T>::padded_first(n)) {}

  static bool can_write(const Stack<T>& x) { return x.has_contiguous_lines(); }

  bool run(const FactorOperands<T>& operands, Prefetch& prefetch) {
    const Tile<T> a = a_;
    R* const given = given_;
    load_region<T>(recipe_.transposed ? operands.a.transposed() : operands.a, a, Region::lower,
                   prefetch, places_);
    for (int k = 0; k < a.rows; ++k) given[k] = diagonal(a, k);
    if (a.rows <= kMaxOwnFactor) {
      Sweep<T>{a, a, a, reciprocals_, false, places_}.factor(prefetch);
    } else if (!factor_with_lapack()) {
      return false;
    }
    // A value that is not finite always reaches the diagonal. A huge one has no exact reciprocal.
    for (int k = 0; k < a.rows; ++k) {
      const R pivot = diagonal(a, k) * diagonal(a, k);
      if (!(pivot > kTrustedMargin<T> * given[k] && pivot < 1 / std::numeric_limits<R>::min()))
        return false;
    }
    if (recipe_.inverts() && !invert(prefetch)) return false;
    store_region(a, recipe_.transposed ? operands.x.transposed() : operands.x,
                 recipe_.inverts() ? Region::whole : Region::lower, prefetch, places_);
    return true;
  }

 private:
  [[nodiscard]] HWY_INLINE R diagonal(const Tile<T> a, int k) const {
    return a.column(k)[Tile<T>::offset(places_.of(k))];
  }

  static HWY_INLINE void clear(const Tile<T> a, int col, int first_block, int last_block) {
    for (int block = first_block; block < last_block; ++block)
      Pack<T>::all(0).store(a.at(block, col));
  }

  [[nodiscard]] bool factor_with_lapack() const {
    const Tile<T> a = a_;
    for (int col = 0; col < a.rows; ++col) {
      for (int row = col / kWidth * kWidth; row <= col; ++row) {
        set_lane(a.column(col) + Tile<T>::offset(row), T{row == col ? given_[col] : 0});
      }
    }
    return as_array(a, [&](T* elements, int lda) { return Blas<T>::potrf(a.rows, elements, lda); });
  }

  /// The inverse is Y Y^H, where Y L^H = I.
  bool invert(Prefetch& prefetch) const {
    const Tile<T> a = a_;
    const Tile<T> y = y_;
    const int n = a.rows;
    if (n > kMaxOwnFactor) {
      as_array(a, [&](T* elements, int lda) { return Blas<T>::potri(n, elements, lda), true; });
    } else {
      for (int col = 0; col < n; ++col) {
        clear(y, col, 0, std::min(col / kWidth + Sweep<T>::kBlocks, a.blocks));
        y.column(col)[Tile<T>::offset(col)] = 1;
      }
      const Sweep<T> solve{y, y, a, reciprocals_, true};
      for (int j = 0; j < n; j += kStep)
        solve.step(j, 0, j / kWidth + 1, 0, j, Ending::forward, prefetch);
      for (int col = 0; col < n; ++col) clear(a, col, col / kWidth, a.blocks);
      const Sweep<T> square{a, y, y, reciprocals_, true};
      for (int j = 0; j < n; j += kStep)
        square.step(j, j / kWidth, a.blocks, j, n, Ending::none, prefetch);
      for (int col = 0; col < n; ++col) {
        for (int block = col / kWidth; block < a.blocks; ++block)
          negate(a.get(block, col)).store(a.at(block, col));
      }
    }
    mirror();
    R weight = 0;
    for (int k = 0; k < n; ++k) weight += given_[k] * diagonal(a, k);
    return weight * kTrustedMargin<T> < 1;
  }

  /// Makes the tile Hermitian, from its lower triangle.
  void mirror() const {
    const Tile<T> a = a_;
    const Vec<T> lanes = hn::Iota(Tag<T>(), 0);
    HWY_ALIGN std::array<R, kWidth * Pack<T>::kSize> memory;
    const LaneMatrix<T> turned{memory.data(), 1};
    for (int block = 0; block < a.blocks; ++block) {
      for (int other = 0; other <= block; ++other) {
        read_across<R>(
            lines_from<const R>(a.at(block, other * kWidth), a.column_size(), a.rows_in(other)),
            Fixed<Pack<T>::kSize>(), [&](Index i, Vec<T> values) SHOAL_INLINE_LAMBDA {
              hn::Store(values, Tag<T>(), turned.at(i % kWidth, 0) + i / kWidth * kWidth);
            });
        for (int lane = 0; lane < a.rows_in(block); ++lane) {
          R* const place = a.at(other, block * kWidth + lane);
          Pack<T> values = conjugate(turned.get(lane, 0));
          if (other == block) {
            values = select(hn::Lt(lanes, row_number<T>(lane)), values, Pack<T>::load(place));
            values = select(is_row<T>(lanes, lane), real_pack<T>(values.part[0]), values);
          }
          values.store(place);
        }
      }
    }
  }

  const Recipe& recipe_;
  Tile<T> a_;
  Tile<T> y_;
  Tile<T> reciprocals_;
  /// The diagonal of the matrix.
  R* given_;
  RowPlaces<T> places_;
};

/// The condition number, from the inverse.
template <class T>
class TileCondition {
 public:
  TileCondition(int n, const Recipe&, Arena& arena)
      : solver_(n, 0, arena),
        inverse_(Stack<T>::row_major(arena.take<T>(Index{n} * n), n, n)),
        rows_(Tile<T>::take(n, kStrip + 1, arena)) {}

  static bool can_write(const Stack<T>&) { return true; }

  bool run(const FactorOperands<T>& operands, Prefetch& prefetch) {
    if (solver_.invert(operands.a, prefetch) == Verdict::unusable) return false;
    solver_.store_inverse(inverse_);
    const Vec<T> norm = one_norm(operands.a);
    const Vec<T> inverse_norm = one_norm(inverse_);
    *operands.real.data = std::max<Real<T>>(hn::GetLane(hn::Mul(norm, inverse_norm)), 1);
    return hn::AllTrue(Tag<T>(),
                       hn::And(is_moderate_norm<T>(norm), is_moderate_norm<T>(inverse_norm)));
  }

 private:
  static constexpr int kStrip = 16;

  /// The largest column sum, in every lane.
  [[nodiscard]] HWY_NOINLINE Vec<T> one_norm(const Stack<const T>& a) const {
    const Tile<T> rows = rows_;
    const LaneValues<T> sums{rows.column(kStrip)};
    for (int block = 0; block < rows.blocks; ++block) sums.set(block, hn::Zero(Tag<T>()));
    for (Index first = 0; first < a.rows; first += kStrip) {
      const Index count = std::min<Index>(kStrip, a.rows - first);
      load_tile<T>(a.transposed().columns(first, count), rows, nullptr);
      for (int block = 0; block < rows.blocks; ++block) {
        Vec<T> sum = moduli(rows.get(block, 0));
        for (Index i = 1; i < count; ++i) sum = hn::Add(sum, moduli(rows.get(block, i)));
        sums.set(block, hn::Add(sums.get(block), sum));
      }
    }
    Vec<T> largest = sums.get(0);
    for (int block = 1; block < rows.blocks; ++block) largest = hn::Max(largest, sums.get(block));
    return hn::MaxOfLanes(Tag<T>(), largest);
  }

  TileSolver<T> solver_;
  Stack<T> inverse_;
  /// A strip of rows as its columns, and then their sums.
  Tile<T> rows_;
};

}  // namespace shoal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
