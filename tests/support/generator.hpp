#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "tests/support/problem.hpp"

namespace shoal::test {

/// Seeded test data, real or complex as the dtype is, and not yet rounded to it.
class Generator {
 public:
  explicit Generator(DType dtype, std::uint64_t seed = 1) : dtype_(dtype), engine_(seed) {}

  [[nodiscard]] DType dtype() const { return dtype_; }

  /// In [lowest, highest].
  Index integer(Index lowest, Index highest);
  std::vector<Index> shuffled_indices(Index count);

  /// Each part in [-1, 1).
  Scalar scalar();
  /// Of magnitude 1.
  Scalar sign();

  Array uniform(const Shape& shape);
  /// Each part in [-limit, limit].
  Array integers(const Shape& shape, Index limit);
  /// Dense, with singular values that fall geometrically from 1.
  Array invertible(const Shape& batch, Index n, double condition = 10);
  /// A few small integers in each row, one of which dominates; rows are shuffled.
  Array sparse_invertible(Index n);
  /// One sign() in each row and column.
  Array permutation(Index n);

  /// A well-conditioned problem on n by n matrices. solve and matmul get `columns` columns.
  Problem problem(const Op& op, const Shape& batch, Index n, Index columns = 3);

  /// The same around given matrices.
  Problem problem_around(const Op& op, const Array& a, Index columns = 3);

 private:
  DType dtype_;
  std::mt19937_64 engine_;
};

}  // namespace shoal::test
