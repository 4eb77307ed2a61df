// The stages of eigh, qr, svd and lstsq, from inputs in scratch to outputs in scratch.

#include "solvers/spectral/grid-inl.hpp"
// These three need the one above, and each other in this order.
#include "solvers/spectral/reflections-inl.hpp"
#include "solvers/spectral/rotations-inl.hpp"
// Last.
#include "solvers/spectral/iteration-inl.hpp"

namespace SHOAL_NUMBERS_NAMESPACE {

template <class T, class Team>
class Decomposition {
  using R = Real<T>;
  using V = Vec<T>;
  using Kind = spectral::Kind;

 public:
  SHOAL_STEP Decomposition(const spectral::Task& task, const spectral::Work<T>& work)
      : task_(task), work_(work) {}

  // Where the operands are, each the way round that the caller has it.

  [[nodiscard]] SHOAL_STEP Grid<T> input(int number) const {
    if (number == 1) return grid_in(work_, work_.b, task_.m(), task_.sides);
    return task_.transposed ? a().transposed() : a();
  }
  [[nodiscard]] SHOAL_STEP Grid<T> first_output() const {
    return task_.kind == Kind::lstsq ? grid_in(work_, work_.x, task_.n(), task_.sides) : u();
  }
  [[nodiscard]] SHOAL_STEP Grid<T> second_output() const {
    return task_.kind == Kind::qr ? a() : conjugate_v().transposed();
  }

  [[nodiscard]] SHOAL_STEP Grid<T> a() const {
    return grid_in(work_, work_.a, task_.rows, task_.cols);
  }
  [[nodiscard]] SHOAL_STEP Grid<T> left() const {
    return grid_in(work_, work_.left, task_.rows, task_.left_cols);
  }
  [[nodiscard]] SHOAL_STEP Grid<T> right() const {
    return grid_in(work_, work_.right, task_.cols, task_.right_cols);
  }

  /// Scales the inputs to about 1. Those that are not finite become zero, and have failed.
  SHOAL_STAGE void prepare() const {
    if (Team().rank() == 0) status().set(0, splat<T>(Status::ok));
    if (task_.kind == Kind::eigh) mirror(task_.upper ? a().transposed() : a());
    // Only qr commutes with the scaling of single columns.
    equilibrate(a(), {work_.scales}, task_.kind == Kind::qr);
    if (task_.kind == Kind::lstsq) equilibrate(input(1), {work_.residuals}, true);
  }

  SHOAL_STEP void reduce_a() const {
    reduce(Team(), task_.kind, a(), taus(work_.left_taus), taus(work_.right_taus));
  }

  /// Forms the factors from the reflections, and diagonalises what is between them.
  SHOAL_STAGE void factor() const {
    const int order = task_.order();
    const int shift = task_.kind == Kind::eigh ? 1 : 0;
    accumulate(Team(), a(), taus(work_.left_taus), order - shift, shift, left());
    if (task_.kind == Kind::qr || order == 0) return;
    accumulate(Team(), a().transposed(), taus(work_.right_taus), order - 1, 1, right());
    if (carries_b()) reflect_b();
    const Grid<T> upper = task_.kind == Kind::eigh ? a().transposed() : a();
    for (int i = Team().rank(); i < order; i += Team().size()) {
      values().set(i, real_part(upper.get(i, i)));
      Values<R>{work_.couplings}.set(i,
                                     i + 1 < order ? real_part(upper.get(i, i + 1)) : splat<T>(0));
    }
    Team().sync();
    diagonalize();
    if (task_.is_singular_value_problem()) make_values_positive();
    sort_columns(Team(), values(), order, task_.kind == Kind::eigh, turned(false), turned(true));
  }

  /// Solves lstsq, and undoes the scaling.
  SHOAL_STAGE void conclude() const {
    V poison = splat<T>(0);
    if (task_.kind == Kind::lstsq) {
      poison = solve_least_squares();
    } else {
      settle(left());
      settle(right());
    }
    const Values<R> scales{work_.scales};
    if (task_.kind == Kind::qr) {
      const Grid<T> r = a();
      for (int j = Team().rank(); j < r.cols; j += Team().size()) {
        const V factor = splat<T>(1) / scales.get(j);
        for (int i = 0; i < r.rows; ++i) {
          r.set(i, j, i <= j ? settled<T>(r.get(i, j), factor) : zero<T>());
          poison = with_poison(r.get(i, j), poison);
        }
      }
    } else {
      for (int i = Team().rank(); i < task_.order(); i += Team().size()) {
        values().set(i, values().get(i) / scales.get(0) + splat<T>(0));
        poison = fused(values().get(i), splat<T>(0), poison);
      }
    }
    fail_where(is_poisoned(poison), Status::non_finite);
  }

 private:
  [[nodiscard]] SHOAL_STEP Values<R> values() const { return {work_.values}; }
  [[nodiscard]] SHOAL_STEP Values<R> status() const { return {work_.status}; }
  [[nodiscard]] SHOAL_STEP Grid<T> taus(R* data) const {
    return grid_in(work_, data, task_.order(), 1);
  }
  /// The caller's matrix is u diag(values) conjugate_v^T.
  [[nodiscard]] SHOAL_STEP Grid<T> u() const { return task_.transposed ? right() : left(); }
  [[nodiscard]] SHOAL_STEP Grid<T> conjugate_v() const {
    return task_.transposed ? left() : right();
  }

  /// lstsq needs only u^H b. Where u is not to be formed, b takes its reflections and rotations.
  [[nodiscard]] SHOAL_STEP bool carries_b() const {
    return task_.kind == Kind::lstsq && u().cols == 0;
  }

  /// The matrix whose columns follow the left or right rotations.
  [[nodiscard]] SHOAL_STEP Grid<T> turned(bool is_right) const {
    if (carries_b() && is_right == task_.transposed) return input(1).transposed();
    return is_right ? right() : left();
  }

  SHOAL_STEP void reflect_b() const {
    const int shift = task_.transposed ? 1 : 0;
    const Grid<T> factors = taus(task_.transposed ? work_.right_taus : work_.left_taus);
    for (int k = 0; k + shift < task_.order(); ++k) {
      reflect(Team(), input(0).from(k + shift, k), conjugate(factors.get(k)),
              input(1).from(k + shift, 0));
    }
  }

  /// Stays zero while values are finite, and is NaN from then on.
  static SHOAL_STEP V with_poison(Number<T> value, V poison) {
    if constexpr (kIsComplex<T>) poison = fused(imaginary_part(value), splat<T>(0), poison);
    return fused(real_part(value), splat<T>(0), poison);
  }

  [[nodiscard]] SHOAL_STEP Mask<T> is_poisoned(V poison) const {
    return greatest(Team(), pick(poison == splat<T>(0), splat<T>(0), splat<T>(1))) > splat<T>(0);
  }

  /// The first failure stays. Only the first member's `failed` counts.
  SHOAL_STEP void fail_where(Mask<T> failed, Status::Code code) const {
    if (Team().rank() == 0) {
      const V old = status().get(0);
      status().set(0, pick(both(failed, old == splat<T>(Status::ok)), splat<T>(code), old));
    }
    Team().sync();
  }

  /// Makes a Hermitian matrix of a lower triangle.
  SHOAL_STEP void mirror(const Grid<T> matrix) const {
    for (int j = Team().rank(); j < matrix.cols; j += Team().size()) {
      matrix.set(j, j, from_real<T>(real_part(matrix.get(j, j))));
      for (int i = 0; i < j; ++i) matrix.set(i, j, conjugate(matrix.get(j, i)));
    }
    Team().sync();
  }

  SHOAL_STAGE void equilibrate(const Grid<T> matrix, const Values<R> scales, bool by_column) const {
    V overall = splat<T>(0);
    V poison = overall;
    for (int j = Team().rank(); j < matrix.cols; j += Team().size()) {
      V size = splat<T>(0);
      V own_poison = size;
      for (int i = 0; i < matrix.rows; ++i) {
        size = larger(size, size_of_parts<T>(matrix.get(i, j)));
        own_poison = with_poison(matrix.get(i, j), own_poison);
      }
      scales.set(j, size);
      overall = larger(overall, size);
      poison = poison + own_poison;
    }
    const Mask<T> failed = is_poisoned(poison);
    overall = greatest(Team(), overall);
    for (int j = Team().rank(); j < matrix.cols; j += Team().size()) {
      const V unit = scale_for<T>(pick(failed, splat<T>(1), by_column ? scales.get(j) : overall));
      scales.set(j, unit);
      for (int i = 0; i < matrix.rows; ++i) {
        matrix.set(i, j, select(failed, zero<T>(), scale(matrix.get(i, j), unit)));
      }
    }
    fail_where(failed, Status::non_finite);
  }

  /// One member iterates, and all apply its rotations.
  SHOAL_STEP void diagonalize() const {
    const int order = task_.order();
    Iteration<R> iteration(values(), {work_.couplings}, order,
                           Iteration<R>::kMostSweepsPerValue * order);
    for (bool goes_on = true; goes_on; Team().sync()) {
      goes_on = Team().any(Team().rank() == 0 &&
                           iteration.advance(task_.is_singular_value_problem(), work_.left_log,
                                             work_.right_log, work_.spans));
      rotate(Team(), turned(false), work_.left_log, work_.spans, order);
      rotate(Team(), turned(true), work_.right_log, work_.spans, order);
    }
    fail_where(iteration.failed(), Status::not_converged);
  }

  SHOAL_STEP void make_values_positive() const {
    const Grid<T> vectors = turned(true);
    for (int j = Team().rank(); j < task_.order(); j += Team().size()) {
      const V sign = pick(values().get(j) < splat<T>(0), splat<T>(-1), splat<T>(1));
      values().set(j, absolute(values().get(j)));
      for (int i = 0; j < vectors.cols && i < vectors.rows; ++i) {
        vectors.set(i, j, scale(vectors.get(i, j), sign));
      }
    }
    Team().sync();
  }

  SHOAL_STEP void settle(const Grid<T> matrix) const {
    for (int j = 0; kLanes<T> > 1 && j < matrix.cols; ++j) {
      for (int i = 0; i < matrix.rows; ++i) matrix.set(i, j, plus(matrix.get(i, j), zero<T>()));
    }
  }

  /// x = v diag(values)^+ u^H b. Returns the poison of x.
  [[nodiscard]] SHOAL_STAGE V solve_least_squares() const {
    const int order = task_.order();
    const Grid<T> b = input(1);
    const Grid<T> x = first_output();
    const Grid<T> basis = u();
    const Grid<T> directions = conjugate_v();
    const Grid<T> coordinates = grid_in(work_, work_.coordinates, order, task_.sides);
    const Values<R> residuals{work_.residuals};
    const bool is_carried = carries_b();
    const V one = splat<T>(1);
    const V cutoff = order > 0 ? values().get(0) * splat<T>(static_cast<R>(task_.rcond)) : one;
    const V a_scale = order > 0 ? Values<R>{work_.scales}.get(0) : one;

    V rank = splat<T>(0);
    for (int k = 0; k < order; ++k) rank = rank + pick(values().get(k) > cutoff, one, splat<T>(0));
    if (Team().rank() == 0) Values<R>{work_.rank}.set(0, rank);

    V poison = splat<T>(0);
    for (int j = 0; j < task_.sides; ++j) {
      // The ratio of the two scales need not be in range, unless they lie on one side of 1.
      const V b_scale = residuals.get(j);
      const Mask<T> cancel = (a_scale - one) * (b_scale - one) > splat<T>(0);
      const V first_factor = pick(cancel, a_scale / b_scale, a_scale);
      const V second_factor = pick(cancel, one, one / b_scale);
      for (int k = Team().rank(); k < order; k += Team().size()) {
        Number<T> sum = is_carried ? b.get(k, j) : zero<T>();
        for (int i = 0; !is_carried && i < b.rows; ++i)
          sum = mul_add(conjugate(basis.get(i, k)), b.get(i, j), sum);
        coordinates.set(k, j, select(values().get(k) > cutoff, sum, zero<T>()));
      }
      Team().sync();
      V squares = splat<T>(0);
      for (int i = Team().rank(); i < b.rows; i += Team().size()) {
        Number<T> rest = negate(b.get(i, j));
        if (is_carried && i < order) rest = plus(rest, coordinates.get(i, j));
        for (int k = 0; !is_carried && k < order; ++k)
          rest = mul_add(basis.get(i, k), coordinates.get(k, j), rest);
        squares = add_square<T>(rest, squares);
      }
      squares = total(Team(), squares);
      if (Team().rank() == 0) residuals.set(j, squares / b_scale / b_scale);
      for (int k = Team().rank(); k < order; k += Team().size()) {
        const V value = values().get(k);
        coordinates.set(k, j, divided(coordinates.get(k, j), pick(value > cutoff, value, one)));
      }
      Team().sync();
      for (int i = Team().rank(); i < x.rows; i += Team().size()) {
        Number<T> sum = zero<T>();
        for (int k = 0; k < order; ++k) {
          sum = mul_add(conjugate(directions.get(i, k)), coordinates.get(k, j), sum);
        }
        x.set(i, j, settled<T>(scale(sum, first_factor), second_factor));
        poison = with_poison(x.get(i, j), poison);
      }
    }
    Team().sync();
    return poison;
  }

  const spectral::Task& task_;
  const spectral::Work<T>& work_;
};

}  // namespace SHOAL_NUMBERS_NAMESPACE
