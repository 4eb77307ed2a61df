#pragma once

// The path that decides the statuses of LU, Cholesky and the ops built on them, on either kind of
// device: load() a problem, have work() or a library solve it, and store() the result. All state is
// in a slot of scratch, so different kernels can take these steps.

#include <limits>

#include "shoal/lu.hpp"
#include "solvers/matching.hpp"
#include "solvers/singularity.hpp"
#include "solvers/team_cholesky.hpp"
#include "solvers/team_lu.hpp"
#include "src/arena.hpp"

namespace shoal::cuda {

template <class T, class Team>
class FactorSteps {
  using R = Real<T>;

 public:
  /// `pivots` is where a library wants them, if not in the slot.
  SHOAL_HOST_DEVICE FactorSteps(const Recipe& recipe, std::byte* slot, int n, int sides,
                                int* pivots = nullptr)
      : recipe_(recipe),
        n_(n),
        columns_(recipe.inverts() ? n : sides),
        arena_(slot, 16),
        matrix_(arena_.take<T>(Index{n} * n)),
        sides_(arena_.take<T>(Index{n} * columns_)),
        pivots_(pivots != nullptr ? pivots : arena_.take<int>(n)),
        exponents_(
            arena_.take<int>(recipe.finds_determinant() || recipe.task == Task::cond ? 6 * n : 0)),
        diagonal_(arena_.take<R>(recipe.is_hermitian() ? n : 0)),
        state_(arena_.take<State>(1)) {}

  [[nodiscard]] constexpr std::size_t bytes() const { return arena_.used(); }

  /// Both are packed and column-major. To invert, the sides are the identity.
  [[nodiscard]] constexpr Stack<T> matrix() const { return {matrix_, n_, n_, 0, 1, n_}; }
  [[nodiscard]] constexpr Stack<T> sides() const { return {sides_, n_, columns_, 0, 1, n_}; }
  [[nodiscard]] constexpr int* pivots() const { return pivots_; }

  /// Returns whether the input is sound. If not, it leaves a harmless problem in its place.
  SHOAL_HOST_DEVICE bool load(const FactorOperands<T>& operands) const {
    const Team team;
    copy_in(operands);
    State state{input_status(), 0, 0};
    if (state.status != Status::ok) {
      team.sync();
      fill(matrix(), T{0}, T{1});
      fill(sides(), T{0}, T{0});
      share(team, n_, [&](int k) { pivots_[k] = k + 1; });
    } else if (recipe_.finds_determinant()) {
      scale_lines();
    } else if (recipe_.task == Task::cond) {
      scale_to_unit();
      state.norm = norm(matrix());
      team.sync();
      scale_lines();
    }
    if (team.rank() == 0) *state_ = state;
    team.sync();
    return state.status == Status::ok;
  }

  SHOAL_HOST_DEVICE void work() const {
    if (recipe_.is_hermitian()) {
      const TeamCholesky<T, Team> cholesky(matrix());
      if (!recipe_.solves() && !cholesky.factor()) return note_indefinite();
      const int solves = recipe_.solves() ? 2 : static_cast<int>(recipe_.inverts());
      for (int step = 0; step < solves; ++step) cholesky.solve(sides(), step == 1);
      if (recipe_.inverts()) cholesky.square(sides());
      return;
    }
    const TeamLu<T, Team> lu(matrix(), pivots_);
    if (!recipe_.solves()) lu.factor();
    if (columns_ > 0) lu.solve(sides(), recipe_.transposed);
  }

  /// Records that Cholesky met a pivot that is not positive.
  SHOAL_HOST_DEVICE void note_indefinite() const {
    if (Team().rank() == 0) state_->indefinite = 1;
    Team().sync();
  }

  /// Whether work() might do better than a library did, which may have multiplied by the reciprocal
  /// of a pivot that has none.
  [[nodiscard]] SHOAL_HOST_DEVICE bool library_overflowed() const {
    if (recipe_.inverts() || recipe_.task == Task::cholesky) return false;
    return !is_finite(recipe_.solves() ? sides() : matrix(), Team());
  }

  /// Gives the status to at least the first member.
  SHOAL_HOST_DEVICE Status::Code store(const FactorOperands<T>& operands) const {
    const Team team;
    Status::Code status = state_->status == Status::ok ? result_status() : state_->status;
    team.sync();  // An output may be an input that others are still reading.
    const bool stands =
        status == Status::ok || (status == Status::singular && recipe_.task == Task::lu);
    share(team, static_cast<int>(operands.pivots.rows),
          [&](int k) { operands.pivots(k, 0) = stands ? pivots_[k] : k + 1; });
    if (stands && recipe_.task == Task::cond) {
      scale_entries<T>(team, sides(), sides(), exponents_ + n_, exponents_);
      const R condition = std::max<R>(state_->norm * norm(sides()), 1);
      const bool bounded = is_finite(sides(), team) && !has_zero_pivot();
      if (team.rank() == 0)
        *operands.real.data = bounded ? condition : std::numeric_limits<R>::infinity();
    } else if (stands && recipe_.finds_determinant()) {
      if (team.any(team.rank() == 0 && !store_determinant(operands))) status = Status::non_finite;
    } else if (stands) {
      copy_out(operands.x);
    }
    if (!stands || status == Status::non_finite) {
      T nan = std::numeric_limits<R>::quiet_NaN();
      if constexpr (kIsComplex<T>) nan.im = nan.re;
      fill(operands.x, nan, nan);
      if (team.rank() == 0 && operands.real.rows > 0) *operands.real.data = real_part(nan);
    }
    team.sync();
    return status;
  }

 private:
  struct State {
    /// Of the input.
    Status::Code status;
    int indefinite;
    R norm;
  };

  /// So that the units of the rows and columns do not choose the pivots.
  SHOAL_HOST_DEVICE void scale_lines() const {
    const Team team;
    find_scaling<T>(team, matrix(), exponents_, exponents_ + n_, exponents_ + 2 * n_);
    if (team.rank() == 0 &&
        (recipe_.finds_determinant() || is_wild_scaling<T>(exponents_, exponents_ + n_, n_)))
      scale_to_matching<T>(matrix(), exponents_, exponents_ + n_, exponents_ + 2 * n_);
    team.sync();
    scale_entries<T>(team, matrix(), matrix(), exponents_, exponents_ + n_);
  }

  static SHOAL_HOST_DEVICE void fill(const Stack<T>& to, T value, T diagonal) {
    share_entries(Team(), to, [&](int i, int j) { to(i, j) = i == j ? diagonal : value; });
  }

  SHOAL_HOST_DEVICE void copy_in(const FactorOperands<T>& operands) const {
    const Team team;
    const bool hermitian = recipe_.is_hermitian();
    const Stack<const T> a = hermitian && recipe_.transposed ? operands.a.transposed() : operands.a;
    share_entries(team, a, [&](int i, int j) {
      T value = hermitian && i < j ? T{0} : a(i, j);
      if (recipe_.conjugated) value = conjugate(value);
      if (recipe_.shifts)
        value = mul_add(recipe_.beta.as<T>(), value, i == j ? recipe_.alpha.as<T>() : T{0});
      if (hermitian && i == j && !recipe_.solves()) value = diagonal_[i] = real_part(value);
      matrix()(i, j) = value;
    });
    share_entries(team, operands.b, [&](int i, int j) { sides()(i, j) = operands.b(i, j); });
    if (recipe_.inverts()) fill(sides(), T{0}, T{1});
    // Valid even if a library stops at a zero pivot.
    share(team, n_, [&](int k) {
      pivots_[k] = recipe_.task == Task::lu_solve ? operands.given_pivots(k, 0) : k + 1;
    });
    team.sync();
  }

  SHOAL_HOST_DEVICE void copy_out(const Stack<T>& output) const {
    const bool triangular = recipe_.is_hermitian() && !recipe_.solves();
    const Stack<T> from = recipe_.solves() ? sides() : matrix();
    const Stack<T> to = triangular && recipe_.transposed ? output.transposed() : output;
    share_entries(Team(), to, [&](int i, int j) {
      if (!triangular || i > j) {
        to(i, j) = from(i, j);
      } else if (i == j) {
        to(i, j) = real_part(from(i, j));
      } else {
        to(i, j) = recipe_.inverts() ? conjugate(from(j, i)) : T{0};
      }
    });
  }

  template <class Condition>
  [[nodiscard]] SHOAL_HOST_DEVICE bool any_step(const Condition& condition) const {
    bool found = false;
    share(Team(), n_, [&](int k) { found |= condition(k); });
    return Team().any(found);
  }

  [[nodiscard]] SHOAL_HOST_DEVICE bool has_zero_pivot() const {
    return any_step([&](int k) { return matrix()(k, k) == T{}; });
  }

  [[nodiscard]] SHOAL_HOST_DEVICE Status::Code input_status() const {
    if (recipe_.task == Task::lu_solve &&
        any_step([&](int k) { return pivots_[k] <= k || pivots_[k] > n_; })) {
      return Status::invalid_pivots;
    }
    if (!is_finite(matrix(), Team()) || !is_finite(sides(), Team())) return Status::non_finite;
    return recipe_.solves() && has_zero_pivot() ? Status::singular : Status::ok;
  }

  [[nodiscard]] SHOAL_HOST_DEVICE Status::Code result_status() const {
    if (recipe_.task == Task::cond) return Status::ok;
    if (recipe_.is_hermitian() && !recipe_.solves()) return definite_status();
    if (!is_finite(recipe_.solves() ? sides() : matrix(), Team())) return Status::non_finite;
    return recipe_.task == Task::lu && has_zero_pivot() ? Status::singular : Status::ok;
  }

  [[nodiscard]] SHOAL_HOST_DEVICE Status::Code definite_status() const {
    if (state_->indefinite != 0) return Status::not_positive_definite;
    bool finite = true;
    share_entries(Team(), matrix(),
                  [&](int i, int j) { finite &= i < j || is_finite_value(matrix()(i, j)); });
    // The factor of a positive definite matrix cannot overflow.
    if (Team().any(!finite))
      return recipe_.inverts() ? Status::non_finite : Status::not_positive_definite;
    R weight = 0;
    for (int k = 0; k < n_; ++k) {
      const R entry = real_part(matrix()(k, k));
      weight = recipe_.inverts() ? weight + diagonal_[k] * entry
                                 : std::max(weight, diagonal_[k] / entry / entry);
    }
    return recipe_.exact || weight * kDefiniteMargin<T> < 1 ? Status::ok : Status::singular;
  }

  /// Only a condition number out of range can then take the inverse out of it.
  SHOAL_HOST_DEVICE void scale_to_unit() const {
    int largest = kZeroExponent;
    share_entries(Team(), matrix(),
                  [&](int i, int j) { largest = std::max(largest, exponent_of(matrix()(i, j))); });
    const int shift = exponent_to_unit(Team().reduce(largest, Larger()));
    share_entries(Team(), matrix(), [&](int i, int j) {
      matrix()(i, j) = times_power_of_two(matrix()(i, j), shift);
    });
    Team().sync();
  }

  /// The largest column sum.
  [[nodiscard]] SHOAL_HOST_DEVICE R norm(const Stack<T>& a) const {
    R largest = 0;
    share(Team(), n_, [&](int j) {
      R sum = 0;
      for (int i = 0; i < n_; ++i) sum += modulus(a(i, j));
      largest = std::max(largest, sum);
    });
    return Team().reduce(largest, Larger());
  }

  [[nodiscard]] SHOAL_HOST_DEVICE bool store_determinant(const FactorOperands<T>& operands) const {
    Determinant<T> product;
    for (int k = 0; k < n_; ++k) {
      product.multiply(pivots_[k] == k + 1 ? matrix()(k, k) : -matrix()(k, k));
      product.exponent -= exponents_[k] + exponents_[n_ + k];
    }
    return product.store(recipe_.task, operands.x.data, operands.real.data);
  }

  const Recipe& recipe_;
  int n_;
  int columns_;
  Arena arena_;
  T* matrix_;
  T* sides_;
  int* pivots_;
  /// For scale_lines(): those of the rows, those of the columns, and 4n spare ones.
  int* exponents_;
  /// Of a Hermitian matrix, as given.
  R* diagonal_;
  State* state_;
};

}  // namespace shoal::cuda
