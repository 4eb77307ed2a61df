#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "shoal/dtype.hpp"
#include "shoal/layout.hpp"

namespace shoal::test {

using Index = std::int64_t;

/// Holds a value of any floating dtype exactly, so tests need no templates.
using Scalar = std::complex<double>;

/// A batch of matrices by value, (..., rows, columns) in row-major order. A vector is one column.
class Array {
 public:
  /// All zeros.
  explicit Array(const Shape& shape);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] Shape batch() const { return shape_.axes(0, shape_.rank() - 2); }
  [[nodiscard]] Index count() const { return batch().count(); }
  [[nodiscard]] Index rows() const { return shape_[shape_.rank() - 2]; }
  [[nodiscard]] Index columns() const { return shape_.back(); }
  [[nodiscard]] const std::vector<Scalar>& values() const { return values_; }
  std::vector<Scalar>& values() { return values_; }

  /// An element of matrix `index`.
  Scalar& operator()(Index i, Index j, Index index = 0) { return values_[position(i, j, index)]; }
  const Scalar& operator()(Index i, Index j, Index index = 0) const {
    return values_[position(i, j, index)];
  }

  [[nodiscard]] Array matrix(Index index) const;
  void set_matrix(Index index, const Array& matrix);

  /// The matrices at these indices, as a batch with one axis.
  [[nodiscard]] Array select(const std::vector<Index>& indices) const;
  [[nodiscard]] Array broadcast_to(const Shape& batch) const;
  [[nodiscard]] Array transposed() const;
  [[nodiscard]] Array scaled(Scalar factor) const;
  /// The values that `dtype` holds: real parts only, unless it is complex.
  [[nodiscard]] Array rounded(DType dtype) const;

 private:
  [[nodiscard]] std::size_t position(Index i, Index j, Index index) const {
    return static_cast<std::size_t>((index * rows() + i) * columns() + j);
  }

  Shape shape_;
  std::vector<Scalar> values_;
};

Array filled(const Shape& shape, Scalar value);
Array matrix(std::initializer_list<std::initializer_list<Scalar>> rows);
Array column(const std::vector<Scalar>& values);
Array diagonal(const std::vector<Scalar>& values);
Array identity(Index n);
Array stack(const std::vector<Array>& matrices);

/// The offset of every element, in row-major order.
std::vector<Index> offsets_of(const Shape& shape, const Strides& strides);

constexpr bool is_single(DType dtype) {
  return dtype == DType::float32 || dtype == DType::complex64;
}

/// Machine epsilon: the distance from 1 to the next number.
constexpr double epsilon(DType dtype) { return is_single(dtype) ? 0x1p-23 : 0x1p-52; }

/// The smallest normal number.
constexpr double smallest(DType dtype) { return is_single(dtype) ? 0x1p-126 : 0x1p-1022; }

}  // namespace shoal::test
