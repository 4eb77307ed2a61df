// The equations of the orthogonal decompositions.

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>

#include "cli/equations.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

using Matrix = PlainMatrix;

/// Unlike std::max, it never drops a NaN.
double worst_of(std::initializer_list<double> residuals) {
  double worst = 0;
  for (const double residual : residuals) {
    worst = std::isnan(residual) ? HUGE_VAL : std::max(worst, residual);
  }
  return worst;
}

/// Divides by a matrix's norm, so that squares and cubes stay within range.
class Scale {
 public:
  Scale(const Item& item, const Matrix& matrix)
      : norm_(std::max<long double>(matrix.norm(), item.smallest)),
        unit_(std::max({matrix.rows(), matrix.columns(), Index{1}}) *
              (item.epsilon + item.smallest / norm_)) {}

  [[nodiscard]] long double norm() const { return norm_; }
  /// A scaled error, over what rounding may leave.
  [[nodiscard]] double ratio(long double error) const {
    return error == 0 ? 0 : static_cast<double>(error / unit_);
  }
  Matrix operator()(const Matrix& matrix) const { return divided(matrix, norm_); }

  static Matrix divided(const Matrix& matrix, long double divisor) {
    return {matrix.rows(), matrix.columns(), [&](Index i, Index j) {
              return Matrix::Number(std::complex<long double>(matrix(i, j)) / divisor);
            }};
  }

 private:
  long double norm_;
  long double unit_;
};

Matrix diagonal(const Matrix& values, Index rows, Index columns) {
  return {rows, columns, [&](Index i, Index j) { return i == j ? values(i) : 0; }};
}

double of_columns(const Item& item, const Matrix& orthonormal) {
  const Matrix error =
      orthonormal.adjoint() * orthonormal - Matrix::identity(orthonormal.columns());
  return static_cast<double>(error.norm() /
                             (std::max<Index>(orthonormal.rows(), 1) * item.epsilon));
}

/// Infinity unless `sign` times the values ascends.
double of_order(const Matrix& values, double sign) {
  for (Index i = 1; i < values.rows(); ++i) {
    if (sign * values(i).real() < sign * values(i - 1).real()) return HUGE_VAL;
  }
  return 0;
}

/// Without vectors, the sums of the values' first three powers are compared with the traces of the
/// powers of the Hermitian `matrix`, whose eigenvalues are the values to the power `exponent`.
double of_traces(const Scale& scale, const Matrix& matrix, const Matrix& values, int exponent) {
  double worst = 0;
  Matrix power = matrix;
  for (int degree = exponent; degree <= 3 * exponent; degree += exponent) {
    if (degree > exponent) power = power * matrix;
    double error = 0;
    double size = 0;
    for (Index i = 0; i < values.rows(); ++i) {
      const double term = std::pow(values(i).real(), degree);
      error += term - power(i, i).real();
      size += std::abs(term);
    }
    worst = worst_of({worst, error == 0 ? 0 : scale.ratio(std::abs(error) / (degree * size))});
  }
  return worst;
}

double of_singular_values(const Item& item, const Matrix& values) {
  const Scale scale(item, item.in[0]);
  const Matrix a = scale(item.in[0]);
  const Matrix gram = a.rows() < a.columns() ? a * a.adjoint() : a.adjoint() * a;
  return worst_of({of_traces(scale, gram, scale(values), 2), of_order(values, -1)});
}

double of_eigh(const Item& item) {
  const Matrix a = item.hermitian();
  const Scale scale(item, a);
  const Matrix& vectors = item.out[1];
  const Matrix values = diagonal(scale(item.out[0]), a.rows(), a.rows());
  return worst_of({scale.ratio((scale(a) - vectors * values * vectors.adjoint()).norm()),
                   of_columns(item, vectors), of_order(item.out[0], 1)});
}

double of_eigvalsh(const Item& item) {
  const Matrix a = item.hermitian();
  const Scale scale(item, a);
  return worst_of({of_traces(scale, scale(a), scale(item.out[0]), 1), of_order(item.out[0], 1)});
}

double of_qr(const Item& item) {
  const Scale scale(item, item.in[0]);
  const Matrix a = scale(item.in[0]);
  const Matrix& q = item.out[0];
  const Matrix r = scale(item.out[1]);
  const Matrix upper = r.triangle(true);
  // Without q, the columns of r must still have the inner products of those of a.
  if (q.columns() != r.rows()) return scale.ratio((a.adjoint() * a - upper.adjoint() * r).norm());
  return worst_of({scale.ratio((a - q * upper).norm() + (r - upper).norm()), of_columns(item, q)});
}

double of_svd(const Item& item) {
  const Scale scale(item, item.in[0]);
  const Matrix& u = item.out[0];
  const Matrix& vh = item.out[2];
  const Matrix s = diagonal(scale(item.out[1]), u.columns(), vh.rows());
  return worst_of({scale.ratio((scale(item.in[0]) - u * s * vh).norm()), of_columns(item, u),
                   of_columns(item, vh.adjoint()), of_order(item.out[1], -1)});
}

double of_svdvals(const Item& item) { return of_singular_values(item, item.out[0]); }

/// b - a x is orthogonal to the columns of a, but for the singular values that were dropped.
double of_lstsq(const Item& item) {
  const Scale scale(item, item.in[0]);
  const Scale b_scale(item, item.in[1]);
  const Matrix a = scale(item.in[0]);
  const Matrix x = Scale::divided(item.out[0], b_scale.norm() / scale.norm());
  const Matrix& values = item.out[3];
  const auto rank = static_cast<Index>(item.out[2](0).real());
  if (rank < 0 || rank > values.rows()) return HUGE_VAL;
  const long double dropped = rank < values.rows() ? values(rank).real() / scale.norm() : 0;
  const long double underflow = item.smallest * scale.norm() / b_scale.norm();
  const Matrix adjoint = a.adjoint();
  const long double error = (adjoint * (b_scale(item.in[1]) - a * x)).norm();
  const long double allowed = a.columns() * (dropped + underflow * adjoint.norm());
  const long double size = std::max(adjoint.norm(), 1.0L) * (x.norm() + 1);
  return worst_of(
      {scale.ratio(std::max(error - allowed, 0.0L) / size), of_singular_values(item, values)});
}

}  // namespace

std::span<const Equation> spectral_equations() {
  static constexpr std::array kEquations{
      Equation{"eigh", Source::anything, of_eigh},
      Equation{"eigvalsh", Source::anything, of_eigvalsh},
      Equation{"qr", Source::anything, of_qr},
      Equation{"svd", Source::anything, of_svd},
      Equation{"svdvals", Source::anything, of_svdvals},
      Equation{"lstsq", Source::anything, of_lstsq},
      Equation{"lstsq_vector", Source::anything, of_lstsq},
  };
  return kEquations;
}

}  // namespace shoal::cli
