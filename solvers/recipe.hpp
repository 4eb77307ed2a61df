#pragma once

// What the ops that make or use a factorisation ask of their kernels, on either kind of device.

#include <cstdint>

#include "src/stack.hpp"

namespace shoal {

struct Call;

enum class Task : std::uint8_t {
  lu,
  det,
  slogdet,
  cond,
  lu_solve,
  cholesky,
  definite_inverse,
  cholesky_solve,
};

struct Recipe {
  Task task = Task::lu;
  /// Whether the work is on the matrix's transpose. That of a Hermitian matrix is its conjugate, so
  /// kernels need know only lower triangles.
  bool transposed = false;
  bool conjugated = false;
  /// Whether any positive pivot will do for Cholesky.
  bool exact = false;

  /// alpha and beta of LU, by their parts.
  struct Scalar {
    double real = 0;
    double imaginary = 0;

    template <class T>
    [[nodiscard]] constexpr T as() const {
      if constexpr (kIsComplex<T>) {
        return {static_cast<Real<T>>(real), static_cast<Real<T>>(imaginary)};
      } else {
        return static_cast<T>(real);
      }
    }
  };
  bool shifts = false;
  Scalar alpha = {};
  Scalar beta = {};

  [[nodiscard]] constexpr bool is_hermitian() const { return task >= Task::cholesky; }
  [[nodiscard]] constexpr bool solves() const {
    return task == Task::lu_solve || task == Task::cholesky_solve;
  }
  [[nodiscard]] constexpr bool inverts() const {
    return task == Task::cond || task == Task::definite_inverse;
  }
  [[nodiscard]] constexpr bool finds_determinant() const {
    return task == Task::det || task == Task::slogdet;
  }
};

Recipe recipe_of(const Call& call);

/// The operands of any such op, as Stacks or Matrices. Those that it lacks are empty.
template <class T, template <class> class Holder = Stack>
struct FactorOperands {
  Holder<const T> a = {};
  Holder<const std::int32_t> given_pivots = {};
  Holder<const T> b = {};
  /// The output of the call's dtype.
  Holder<T> x = {};
  Holder<std::int32_t> pivots = {};
  /// A logarithm or a condition number.
  Holder<Real<T>> real = {};

  /// Calls `bind(operand, position)` for each, where inputs come first and then outputs.
  template <class Bind>
  static FactorOperands of(Task task, const Bind& bind) {
    FactorOperands all;
    int position = 0;
    bind(all.a, position++);
    if (task == Task::lu_solve) bind(all.given_pivots, position++);
    if (Recipe{task}.solves()) bind(all.b, position++);
    if (task != Task::cond) bind(all.x, position++);
    if (task == Task::lu) bind(all.pivots, position);
    if (task == Task::slogdet || task == Task::cond) bind(all.real, position);
    return all;
  }

  [[nodiscard]] constexpr FactorOperands from(Index first) const {
    return {a.from(first), given_pivots.from(first), b.from(first),
            x.from(first), pivots.from(first),       real.from(first)};
  }
};

/// A Cholesky pivot this small beside its diagonal entry, or an inverse whose diagonal is as large,
/// shows a matrix that is singular to working precision.
template <class T>
inline constexpr Real<T> kDefiniteMargin = 4 * kEpsilon<T>;

}  // namespace shoal
