#pragma once

// It includes nothing of shoal, so that a change there never rebuilds Eigen's slow templates.

#include <cstdint>

namespace race {

enum class Decomposition : std::uint8_t { eigh, eigvalsh, qr, svd, svdvals };

/// `count` packed n by n matrices, as left diag(values) right. eigh has no `right`, qr has no
/// `values`, and two ops have nothing else. The peers' matrices are column-major.
template <class T, class Real>
struct Factorings {
  Decomposition op;
  int n;
  std::int64_t count;
  const T* a;
  T* left;
  Real* values;
  T* right;

  [[nodiscard]] bool has_vectors() const {
    return op != Decomposition::eigvalsh && op != Decomposition::svdvals;
  }
  [[nodiscard]] bool is_hermitian() const {
    return op == Decomposition::eigh || op == Decomposition::eigvalsh;
  }

  [[nodiscard]] Factorings operator[](std::int64_t i) const {
    const std::int64_t offset = i * n * n;
    return {op, n, 1, a + offset, left + offset, values + i * n, right + offset};
  }
};

namespace native {

/// Only float64 is built, since each type takes long to compile.
void decompose_with_eigen(const Factorings<double, double>& batch);

}  // namespace native
}  // namespace race
