#include "cli/plain_matrix.hpp"

#include <algorithm>
#include <cmath>

#include "src/scalar.hpp"

namespace shoal::cli {

PlainMatrix PlainMatrix::identity(Index size) {
  return {size, size, [](Index i, Index j) { return i == j ? 1.0 : 0.0; }};
}

void PlainMatrix::swap_rows(Index first, Index second) {
  for (Index j = 0; j < columns_; ++j) {
    const Number held = (*this)(first, j);
    set(first, j, (*this)(second, j));
    set(second, j, held);
  }
}

PlainMatrix PlainMatrix::transposed(bool conjugates) const {
  return {columns_, rows_,
          [&](Index i, Index j) { return conjugates ? std::conj((*this)(j, i)) : (*this)(j, i); }};
}

PlainMatrix PlainMatrix::scaled(Number factor) const {
  return {rows_, columns_, [&](Index i, Index j) { return factor * (*this)(i, j); }};
}

PlainMatrix PlainMatrix::triangle(bool upper) const {
  return {rows_, columns_,
          [&](Index i, Index j) { return i == j || (i < j) == upper ? (*this)(i, j) : 0; }};
}

long double PlainMatrix::norm() const {
  long double largest = 0;
  for (Index j = 0; j < columns_ && !std::isnan(largest); ++j) {
    long double sum = 0;
    for (Index i = 0; i < rows_; ++i) {
      sum += imaginary_.empty() ? std::abs(real_[i * columns_ + j]) : std::abs((*this)(i, j));
    }
    largest = std::max(sum, largest);  // In this order, it lets NaN through.
  }
  return largest;
}

PlainMatrix operator*(const PlainMatrix& left, const PlainMatrix& right) {
  const Index inner = left.columns_;
  const Index columns = right.columns_;
  PlainMatrix product(left.rows_, columns);
  using Part = std::vector<double>;
  const auto add = [&](double sign, const Part& a, const Part& b, Part& c) {
    if (a.empty() || b.empty()) return;
    c.resize(product.real_.size());
    for (Index i = 0; i < left.rows_; ++i) {
      for (Index k = 0; k < inner; ++k) {
        const double factor = sign * a[i * inner + k];
        for (Index j = 0; j < columns; ++j) c[i * columns + j] += factor * b[k * columns + j];
      }
    }
  };
  add(1, left.real_, right.real_, product.real_);
  add(-1, left.imaginary_, right.imaginary_, product.real_);
  add(1, left.real_, right.imaginary_, product.imaginary_);
  add(1, left.imaginary_, right.real_, product.imaginary_);
  return product;
}

PlainMatrix operator-(PlainMatrix left, const PlainMatrix& right) {
  if (!right.imaginary_.empty()) left.imaginary_.resize(right.imaginary_.size());
  for (std::size_t i = 0; i < right.real_.size(); ++i) left.real_[i] -= right.real_[i];
  for (std::size_t i = 0; i < right.imaginary_.size(); ++i)
    left.imaginary_[i] -= right.imaginary_[i];
  return left;
}

Elimination eliminate(PlainMatrix matrix) {
  const Index size = matrix.rows();
  Elimination result{.condition = matrix.norm()};
  // The inverse takes the matrix's place, with its columns in an order that its norm ignores.
  for (Index k = 0; k < size; ++k) {
    Index best = k;
    for (Index i = k; i < size; ++i) {
      if (std::abs(matrix(i, k)) > std::abs(matrix(best, k))) best = i;
    }
    matrix.swap_rows(k, best);
    const PlainMatrix::Number pivot = matrix(k, k);
    if (pivot == 0.0) return {0, -HUGE_VAL, HUGE_VALL};
    result.sign *= (best == k ? pivot : -pivot) / std::abs(pivot);
    result.log_determinant += std::log(std::abs(pivot));
    matrix.set(k, k, 1);
    for (Index j = 0; j < size; ++j) matrix.set(k, j, matrix(k, j) / pivot);
    for (Index i = 0; i < size; ++i) {
      if (i == k) continue;
      const PlainMatrix::Number factor = matrix(i, k);
      matrix.set(i, k, 0);
      for (Index j = 0; j < size; ++j) matrix.set(i, j, matrix(i, j) - factor * matrix(k, j));
    }
  }
  result.condition *= matrix.norm();
  return result;
}

}  // namespace shoal::cli
