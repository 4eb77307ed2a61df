#pragma once

// Matrices in double precision and by plain loops, so that checks owe nothing to shoal's kernels.

#include <complex>
#include <cstdint>
#include <vector>

namespace shoal::cli {

class PlainMatrix {
 public:
  using Number = std::complex<double>;

  /// Zeros.
  PlainMatrix(std::int64_t rows, std::int64_t columns)
      : rows_(rows), columns_(columns), real_(static_cast<std::size_t>(rows * columns)) {}

  /// Element (i, j) is `element(i, j)`.
  template <class Element>
  PlainMatrix(std::int64_t rows, std::int64_t columns, const Element& element)
      : PlainMatrix(rows, columns) {
    for (std::int64_t i = 0; i < rows; ++i) {
      for (std::int64_t j = 0; j < columns; ++j) set(i, j, Number(element(i, j)));
    }
  }

  static PlainMatrix identity(std::int64_t size);

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] std::int64_t columns() const { return columns_; }

  Number operator()(std::int64_t i, std::int64_t j = 0) const {
    return {real_[i * columns_ + j], imaginary_.empty() ? 0 : imaginary_[i * columns_ + j]};
  }
  void set(std::int64_t i, std::int64_t j, Number value) {
    if (value.imag() != 0) imaginary_.resize(real_.size());
    real_[i * columns_ + j] = value.real();
    if (!imaginary_.empty()) imaginary_[i * columns_ + j] = value.imag();
  }
  void swap_rows(std::int64_t first, std::int64_t second);

  [[nodiscard]] PlainMatrix transposed(bool conjugates = false) const;
  [[nodiscard]] PlainMatrix adjoint() const { return transposed(true); }
  [[nodiscard]] PlainMatrix scaled(Number factor) const;
  /// The elements on and below the diagonal, or on and above it.
  [[nodiscard]] PlainMatrix triangle(bool upper) const;

  /// The largest column sum, or NaN if there is one.
  [[nodiscard]] long double norm() const;

  friend PlainMatrix operator*(const PlainMatrix& left, const PlainMatrix& right);
  friend PlainMatrix operator-(PlainMatrix left, const PlainMatrix& right);

 private:
  std::int64_t rows_;
  std::int64_t columns_;
  /// Row by row. A real matrix need not have the second, which spares it most of the arithmetic.
  std::vector<double> real_;
  std::vector<double> imaginary_;
};

/// What Gauss-Jordan elimination with partial pivoting finds of a square matrix.
struct Elimination {
  /// The determinant is sign exp(log_determinant).
  PlainMatrix::Number sign = 1;
  double log_determinant = 0;
  /// In the 1-norm. Infinite if a pivot is zero.
  long double condition = 0;
};

Elimination eliminate(PlainMatrix matrix);

}  // namespace shoal::cli
