#include "tests/support/array.hpp"

#include <algorithm>
#include <utility>

namespace shoal::test {

Array::Array(const Shape& shape)
    : shape_(shape), values_(static_cast<std::size_t>(shape.count())) {}

Array Array::matrix(Index index) const {
  Array one = select({index});
  one.shape_ = {rows(), columns()};
  return one;
}

void Array::set_matrix(Index index, const Array& matrix) {
  std::ranges::copy(matrix.values_, values_.data() + position(0, 0, index));
}

Array Array::select(const std::vector<Index>& indices) const {
  Array chosen({indices.size(), rows(), columns()});
  Scalar* next = chosen.values_.data();
  for (const Index index : indices) {
    next = std::copy_n(values_.data() + position(0, 0, index), rows() * columns(), next);
  }
  return chosen;
}

Array Array::broadcast_to(const Shape& batch) const {
  const Layout own(this->batch());
  Strides strides;
  for (int axis = own.rank() - batch.rank(); axis < own.rank(); ++axis) {
    strides.push_back(axis >= 0 && own.extent(axis) > 1 ? own.stride(axis) : 0);
  }
  Array wide = select(offsets_of(batch, strides));
  wide.shape_ = batch.append({rows(), columns()});
  return wide;
}

Array Array::transposed() const {
  Array result(batch().append({columns(), rows()}));
  for (Index index = 0, end = count(); index < end; ++index) {
    for (Index i = 0; i < rows(); ++i) {
      for (Index j = 0; j < columns(); ++j) result(j, i, index) = (*this)(i, j, index);
    }
  }
  return result;
}

Array Array::scaled(Scalar factor) const {
  Array result = *this;
  for (Scalar& value : result.values_) value *= factor;
  return result;
}

Array Array::rounded(DType dtype) const {
  const auto round = [&](double part) -> double {
    // Volatile, because GCC 12 vectorises a pair of these round trips into nothing.
    const volatile auto narrow = static_cast<float>(part);
    return is_single(dtype) ? narrow : part;
  };
  Array result = *this;
  for (Scalar& value : result.values_) {
    value = {round(value.real()), is_complex(dtype) ? round(value.imag()) : 0};
  }
  return result;
}

Array filled(const Shape& shape, Scalar value) {
  Array result(shape);
  std::ranges::fill(result.values(), value);
  return result;
}

Array matrix(std::initializer_list<std::initializer_list<Scalar>> rows) {
  Array result({rows.size(), rows.begin()->size()});
  Scalar* next = result.values().data();
  for (const auto& row : rows) next = std::ranges::copy(row, next).out;
  return result;
}

Array column(const std::vector<Scalar>& values) {
  Array result({values.size(), 1});
  result.values() = values;
  return result;
}

Array diagonal(const std::vector<Scalar>& values) {
  Array result({values.size(), values.size()});
  for (Index i = 0; i < result.rows(); ++i) result(i, i) = values[static_cast<std::size_t>(i)];
  return result;
}

Array identity(Index n) { return diagonal(std::vector<Scalar>(static_cast<std::size_t>(n), 1)); }

Array stack(const std::vector<Array>& matrices) {
  Array result({matrices.size(), matrices.front().rows(), matrices.front().columns()});
  Index index = 0;
  for (const Array& one : matrices) result.set_matrix(index++, one);
  return result;
}

std::vector<Index> offsets_of(const Shape& shape, const Strides& strides) {
  std::vector<Index> offsets{0};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    std::vector<Index> finer;
    finer.reserve(offsets.size() * static_cast<std::size_t>(shape[axis]));
    for (const Index start : offsets) {
      for (Index i = 0; i < shape[axis]; ++i) finer.push_back(start + i * strides[axis]);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

}  // namespace shoal::test
