#include "tests/support/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <random>

namespace shoal::test {
namespace {

using Wide = std::complex<long double>;

long double magnitude(Wide z) { return std::sqrt(z.real() * z.real() + z.imag() * z.imag()); }

/// A maximum that keeps NaN.
long double worse(long double a, long double b) { return std::isnan(a) || a > b ? a : b; }

/// 0 / 0 is a perfect result.
long double quotient(long double error, long double scale) {
  return error == 0 ? 0 : error / scale;
}

long double column_norm(const Array& a, Index j) {
  long double sum = 0;
  for (Index i = 0; i < a.rows(); ++i) sum += magnitude(a(i, j));
  return sum;
}

long double one_norm(const Array& a) {
  long double largest = 0;
  for (Index j = 0; j < a.columns(); ++j) largest = worse(largest, column_norm(a, j));
  return largest;
}

/// The elements of one column that are not zero.
class Column {
 public:
  Column(const Array& a, Index j) {
    for (Index i = 0; i < a.rows(); ++i) {
      if (a(i, j) != 0.0) entries_.push_back({i, a(i, j)});
    }
  }

  [[nodiscard]] Index size() const { return std::ssize(entries_); }

  /// The product of row `i` of `a` and this column.
  [[nodiscard]] Wide after_row(const Array& a, Index i) const {
    // Arm does long double in software. Long sums there are judged in double, as LAPACK judges
    // them, unless they come near the ends of its range.
    if (std::numeric_limits<long double>::digits > 64 && size() > 16) {
      const Scalar sum = sum_after_row<double>(a, i);
      if (std::isnormal(std::norm(sum))) return sum;
    }
    return sum_after_row<long double>(a, i);
  }

  /// At least the sum of the magnitudes of that product's terms.
  [[nodiscard]] double bound_after_row(const Array& a, Index i) const {
    const auto size = [](Scalar z) { return std::abs(z.real()) + std::abs(z.imag()); };
    double sum = 0;
    for (const auto& [k, value] : entries_) sum += size(a(i, k)) * size(value);
    return sum;
  }

 private:
  template <class Real>
  [[nodiscard]] std::complex<Real> sum_after_row(const Array& a, Index i) const {
    const Scalar* const row = a.values().data() + i * a.columns();
    Real real = 0;
    Real imaginary = 0;
    for (const auto& [k, value] : entries_) {
      const std::complex<Real> left = row[k];
      real += left.real() * value.real() - left.imag() * value.imag();
      imaginary += left.real() * value.imag() + left.imag() * value.real();
    }
    return {real, imaginary};
  }

  struct Entry {
    Index row;
    Scalar value;
  };
  std::vector<Entry> entries_;
};

Array transformed(const Array& a, Transform transform) {
  const bool flips = transform == Transform::transpose || transform == Transform::adjoint;
  Array result = flips ? a.transposed() : a;
  if (transform == Transform::conjugate || transform == Transform::adjoint) {
    for (Scalar& value : result.values()) value = std::conj(value);
  }
  return result;
}

Scalar inner_product(const Array& a, Index p, Index q) {
  Scalar sum = 0;
  for (Index i = 0; i < a.rows(); ++i) sum += std::conj(a(i, p)) * a(i, q);
  return sum;
}

/// Makes two columns orthogonal. Returns whether they were not already.
bool orthogonalise(Array& a, Index p, Index q) {
  const double first = inner_product(a, p, p).real();
  const double second = inner_product(a, q, q).real();
  const Scalar cross = inner_product(a, p, q);
  if (!(std::abs(cross) > 1e-14 * std::sqrt(first * second))) return false;
  const double angle = std::atan(2 * std::abs(cross) / (second - first)) / 2;
  const Scalar phase = std::conj(cross) / std::abs(cross);
  for (Index i = 0; i < a.rows(); ++i) {
    const Scalar x = a(i, p);
    const Scalar y = a(i, q) * phase;
    a(i, p) = std::cos(angle) * x - std::sin(angle) * y;
    a(i, q) = std::sin(angle) * x + std::cos(angle) * y;
  }
  return true;
}

}  // namespace

double inverse_ratio(const Array& a, const Array& x, DType dtype) {
  const Index n = a.rows();
  Index products_left = Index{160} * 160 * 160;
  std::vector<Index> order(static_cast<std::size_t>(n));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::minstd_rand(static_cast<unsigned>(n)));
  long double residual = 0;
  for (const Index j : order) {
    const Column column(a, j);
    long double sum = 0;
    for (Index i = 0; i < n; ++i) sum += magnitude(column.after_row(x, i) - (i == j ? 1.0L : 0.0L));
    residual = worse(residual, sum);
    products_left -= n * column.size();
    if (products_left <= 0) break;
  }
  return static_cast<double>(
      quotient(residual, one_norm(a) * one_norm(x) * n * epsilon(dtype) / 2));
}

double solve_ratio(const Array& a, const Array& b, const Array& x, DType dtype) {
  const long double scale = one_norm(a) * epsilon(dtype) / 2;
  long double ratio = 0;
  for (Index j = 0; j < x.columns(); ++j) {
    const Column column(x, j);
    long double sum = 0;
    for (Index i = 0; i < a.rows(); ++i) sum += magnitude(Wide(b(i, j)) - column.after_row(a, i));
    ratio = worse(ratio, quotient(sum, scale * column_norm(x, j)));
  }
  return static_cast<double>(ratio);
}

double product_ratio(const Array& a, const Array& b, const Array& old_c, const Array& c,
                     const MatmulOptions& options, DType dtype) {
  const Array left = transformed(a, options.transform_a);
  const Array right = transformed(b, options.transform_b);
  // One rounding for each term, or two if it is complex, and a few for alpha and beta.
  const auto roundings = static_cast<double>((left.columns() + 4) * (is_complex(dtype) ? 2 : 1));
  long double ratio = 0;
  for (Index j = 0; j < c.columns(); ++j) {
    const Column column(right, j);
    for (Index i = 0; i < c.rows(); ++i) {
      Wide exact = options.beta == 0.0 ? Wide() : Wide(options.beta) * Wide(old_c(i, j));
      long double size = magnitude(exact);
      if (options.alpha != 0.0) {
        exact += Wide(options.alpha) * column.after_row(left, i);
        size += magnitude(options.alpha) * column.bound_after_row(left, i);
      }
      const long double bound = size * roundings * epsilon(dtype) / 2;
      ratio = worse(ratio, quotient(magnitude(Wide(c(i, j)) - exact), bound));
    }
  }
  return static_cast<double>(ratio);
}

Array multiply(const Array& a, const Array& b) {
  Array c(a.batch().append({a.rows(), b.columns()}));
  for (Index index = 0; index < c.count(); ++index) {
    const Array left = a.matrix(index);
    const Array right = b.matrix(index);
    for (Index j = 0; j < c.columns(); ++j) {
      const Column column(right, j);
      for (Index i = 0; i < c.rows(); ++i) c(i, j, index) = Scalar(column.after_row(left, i));
    }
  }
  return c;
}

std::vector<double> singular_values(const Array& a) {
  Array work = a;
  for (bool moved = true; moved;) {
    moved = false;
    for (Index q = 1; q < a.columns(); ++q) {
      for (Index p = 0; p < q; ++p) moved = orthogonalise(work, p, q) || moved;
    }
  }
  std::vector<double> values(static_cast<std::size_t>(a.columns()));
  for (Index j = 0; j < a.columns(); ++j) values[j] = std::sqrt(inner_product(work, j, j).real());
  std::ranges::sort(values, std::greater());
  return values;
}

}  // namespace shoal::test
