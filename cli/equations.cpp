#include "cli/equations.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <initializer_list>
#include <numbers>
#include <numeric>
#include <utility>

#include "shoal/matmul.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

using Matrix = PlainMatrix;

template <class Value>
Value option(const Item& item, std::string_view name) {
  const auto spec = std::ranges::find(item.op.options, name, &OptionSpec::name);
  return std::get<Value>(item.options.values[static_cast<int>(spec - item.op.options.begin())]);
}

/// |F1 F2 ... - target| / (n eps |F1| |F2| ...), where n is the longest inner extent.
double mismatch(const Item& item,
                std::initializer_list<std::reference_wrapper<const Matrix>> factors,
                const Matrix& target) {
  long double scale = 1;
  long double largest = 0;
  Index inner = 1;
  for (const Matrix& factor : factors) {
    const long double norm = factor.norm();
    scale *= norm;
    largest = std::max(largest, norm);
    if (&factor != &factors.begin()->get()) inner = std::max(inner, factor.rows());
  }
  // Near the end of double's range the check's own sums could overflow.
  const double shrink = scale > 0x1p1000L ? 0x1p-100 : 1;
  auto factor = factors.begin();
  Matrix product = shrink == 1 ? factor->get() : factor->get().scaled(shrink);
  while (++factor != factors.end()) product = product * *factor;
  const long double error =
      (std::move(product) - (shrink == 1 ? target : target.scaled(shrink))).norm();
  if (error == 0) return 0;
  // A result that underflows is off by up to the smallest number, however small it should be.
  const long double underflow = item.smallest * (target.rows() + largest);
  return static_cast<double>(error / shrink / (inner * (item.epsilon * scale + underflow)));
}

double of_inverse(const Item& item) {
  const Matrix identity = Matrix::identity(item.in[0].rows());
  return mismatch(item, {item.out[0], item.in[0]}, identity);
}

double of_solve(const Item& item) { return mismatch(item, {item.in[0], item.out[0]}, item.in[1]); }

double of_product(const Item& item) {
  const double residual = mismatch(item, {item.in[0], item.in[1]}, item.out[0]);
  // A product takes on its factors' infinities and NaNs.
  return residual < HUGE_VAL || std::isfinite(item.in[0].norm() + item.in[1].norm()) ? residual : 0;
}

double of_cholesky(const Item& item) {
  const Matrix lower = option<bool>(item, "upper") ? item.out[0].adjoint() : item.out[0];
  const Matrix upper = lower.triangle(false).adjoint();
  return mismatch(item, {lower, upper}, item.hermitian());
}

double of_cholesky_solve(const Item& item) {
  const Matrix lower =
      (option<bool>(item, "upper") ? item.in[0].adjoint() : item.in[0]).triangle(false);
  const Matrix upper = lower.adjoint();
  return mismatch(item, {lower, upper, item.out[0]}, item.in[1]);
}

double of_definite_inverse(const Item& item) {
  const Matrix a = item.hermitian();
  return mismatch(item, {item.out[0], a}, Matrix::identity(a.rows()));
}

/// P L and U, from LAPACK's form.
std::array<Matrix, 2> unpack(const Matrix& factors, const Matrix& pivots) {
  const Index size = factors.rows();
  Matrix lower = factors.triangle(false);
  for (Index k = 0; k < size; ++k) lower.set(k, k, 1);
  for (Index k = size - 1; k >= 0; --k) {
    lower.swap_rows(k, std::clamp<Index>(static_cast<Index>(pivots(k).real()) - 1, 0, size - 1));
  }
  return {lower, factors.triangle(true)};
}

double of_lu(const Item& item) {
  const auto [lower, upper] = unpack(item.out[0], item.out[1]);
  const Matrix shift = Matrix::identity(lower.rows()).scaled(option<Matrix::Number>(item, "alpha"));
  const Matrix rest = item.in[0].scaled(-option<Matrix::Number>(item, "beta"));
  // Forming the sum rounds too, by more than its own size suggests if its terms cancel.
  const long double cancellation =
      std::max(1.0L, (shift.norm() + rest.norm()) / (lower.norm() * upper.norm()));
  return static_cast<double>(mismatch(item, {lower, upper}, shift - rest) / cancellation);
}

double of_lu_solve(const Item& item) {
  auto [left, right] = unpack(item.in[0], item.in[1]);
  const auto transform = static_cast<Transform>(option<std::int64_t>(item, "transform"));
  const auto flip = [&](bool conjugates) {
    left = std::exchange(right, left.transposed(conjugates)).transposed(conjugates);
  };
  if (transform == Transform::conjugate || transform == Transform::adjoint) flip(true);
  if (transform == Transform::conjugate || transform == Transform::transpose) flip(false);
  return mismatch(item, {left, right, item.out[0]}, item.in[2]);
}

/// For a number that rounding the matrix changes by a relative n eps times its condition. If that
/// leaves no digit, nothing can be said.
double against_elimination(const Item& item, const Elimination& plain, long double relative_error) {
  const long double unit =
      item.epsilon * (item.in[0].rows() * plain.condition + std::abs(plain.log_determinant) + 1);
  return unit < 1 ? static_cast<double>(relative_error / unit) : 0;
}

/// The columns' scales change neither the pivots nor how well a determinant is determined, so they
/// are left out of its condition.
Elimination eliminate_for_determinant(const Matrix& a) {
  std::vector<int> exponents(a.columns());
  for (std::int64_t j = 0; j < a.columns(); ++j) {
    double largest = 0;
    for (std::int64_t i = 0; i < a.rows(); ++i) largest = std::max(largest, std::abs(a(i, j)));
    if (std::isnormal(largest)) exponents[j] = std::ilogb(largest);
  }
  Elimination plain = eliminate(Matrix(a.rows(), a.columns(), [&](auto i, auto j) {
    return a(i, j) * std::ldexp(1.0, -exponents[j]);
  }));
  plain.log_determinant +=
      std::numbers::ln2 * std::accumulate(exponents.begin(), exponents.end(), 0.0);
  return plain;
}

double of_det(const Item& item) {
  using Wide = std::complex<long double>;
  const Elimination plain = eliminate_for_determinant(item.in[0]);
  const Wide expected =
      Wide(plain.sign) * std::exp(static_cast<long double>(plain.log_determinant));
  const long double scale = std::abs(expected) + item.smallest / item.epsilon;
  return against_elimination(item, plain, std::abs(Wide(item.out[0](0)) - expected) / scale);
}

double of_slogdet(const Item& item) {
  const Elimination plain = eliminate_for_determinant(item.in[0]);
  return against_elimination(
      item, plain,
      std::abs(item.out[0](0) - plain.sign) + std::abs(item.out[1](0) - plain.log_determinant));
}

double of_cond(const Item& item) {
  const Elimination plain = eliminate(item.in[0]);
  if (item.in[0].rows() == 0) return 0;
  return against_elimination(item, plain, std::abs(item.out[0](0).real() / plain.condition - 1));
}

constexpr std::array kEquations{
    Equation{"inverse", Source::invertible, of_inverse},
    Equation{"solve", Source::invertible, of_solve},
    Equation{"solve_vector", Source::invertible, of_solve},
    Equation{"matmul", Source::anything, of_product},
    Equation{"matvec", Source::anything, of_product},
    Equation{"lu", Source::invertible, of_lu},
    Equation{"lu_solve", Source::lu, of_lu_solve},
    Equation{"lu_solve_vector", Source::lu, of_lu_solve},
    Equation{"cholesky", Source::definite, of_cholesky},
    Equation{"cholesky_solve", Source::cholesky, of_cholesky_solve},
    Equation{"cholesky_solve_vector", Source::cholesky, of_cholesky_solve},
    Equation{"definite_inverse", Source::definite, of_definite_inverse},
    Equation{"det", Source::invertible, of_det},
    Equation{"slogdet", Source::invertible, of_slogdet},
    Equation{"cond", Source::invertible, of_cond},
};

}  // namespace

PlainMatrix Item::hermitian() const {
  const Matrix& a = in[0];
  const bool upper = option<bool>(*this, "upper");
  return {a.rows(), a.rows(), [&](Index i, Index j) -> Matrix::Number {
            if (i == j) return a(i, i).real();
            return (i < j) == upper ? a(i, j) : std::conj(a(j, i));
          }};
}

const Equation* equation_of(const Op& op, const Options& options) {
  if (op.accumulates_with && options.values != default_options(op).values) return nullptr;
  for (const std::span<const Equation> table : {{kEquations}, spectral_equations()}) {
    const auto found = std::ranges::find(table, op.name, &Equation::op);
    if (found != table.end()) return &*found;
  }
  return nullptr;
}

}  // namespace shoal::cli
