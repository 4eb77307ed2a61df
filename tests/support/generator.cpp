#include "tests/support/generator.hpp"

#include <cmath>
#include <numeric>
#include <utility>

namespace shoal::test {

// The standard's distributions differ between libraries, so these use the engine's bits directly.

Index Generator::integer(Index lowest, Index highest) {
  return lowest + static_cast<Index>(engine_() % static_cast<std::uint64_t>(highest - lowest + 1));
}

std::vector<Index> Generator::shuffled_indices(Index count) {
  std::vector<Index> indices(static_cast<std::size_t>(count));
  std::iota(indices.begin(), indices.end(), 0);
  for (Index i = 1; i < count; ++i) std::swap(indices[i], indices[integer(0, i)]);
  return indices;
}

Scalar Generator::scalar() {
  const auto part = [&] { return static_cast<double>(engine_() >> 11) * 0x1p-52 - 1; };
  return {part(), is_complex(dtype_) ? part() : 0};
}

Scalar Generator::sign() {
  const Scalar value = scalar();
  return value / std::abs(value);
}

Array Generator::uniform(const Shape& shape) {
  Array result(shape);
  for (Scalar& value : result.values()) value = scalar();
  return result;
}

Array Generator::integers(const Shape& shape, Index limit) {
  const auto part = [&] { return static_cast<double>(integer(-limit, limit)); };
  Array result(shape);
  for (Scalar& value : result.values()) value = {part(), is_complex(dtype_) ? part() : 0};
  return result;
}

Array Generator::invertible(const Shape& batch, Index n, double condition) {
  Array result(batch.append({n, n}));
  View target = view(result.values().data(), result.shape());
  if (!is_complex(dtype_)) {
    Strides strides = target.strides();
    for (Index& stride : strides) stride *= 2;
    target = {target.data(), DType::float64, Layout(result.shape(), strides)};
  }
  Context host({.threads = 1});
  random_invertible(host, target, condition, {.seed = engine_()});
  return result;
}

Array Generator::sparse_invertible(Index n) {
  Array result({n, n});
  const std::vector<Index> rows = shuffled_indices(n);
  for (Index j = 0; j < n; ++j) {
    const Array entries = integers({1, 2}, 2);
    for (const Scalar entry : entries.values()) result(rows[j], integer(0, n - 1)) = entry;
    result(rows[j], j) = static_cast<double>(integer(7, 9));
  }
  return result;
}

Array Generator::permutation(Index n) {
  Array result({n, n});
  const std::vector<Index> rows = shuffled_indices(n);
  for (Index j = 0; j < n; ++j) result(rows[j], j) = sign();
  return result;
}

Problem Generator::problem(const Op& op, const Shape& batch, Index n, Index columns) {
  return problem_around(op, invertible(batch, n), columns);
}

Problem Generator::problem_around(const Op& op, const Array& a, Index columns) {
  if (op.inputs.size() == 1) return {&op, {a}};
  const bool is_vector = op.inputs[1].axes.size() == 1;
  return {&op, {a, uniform(a.batch().append({a.columns(), is_vector ? 1 : columns}))}};
}

}  // namespace shoal::test
