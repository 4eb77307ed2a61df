#pragma once

// It includes nothing of shoal, so that a change there never rebuilds Eigen's slow templates.

#include <cstdint>

namespace race {

enum class Decomposition : std::uint8_t { eigh, eigvalsh, qr, svd, svdvals, lstsq };

/// `count` packed n by n matrices, as left diag(values) right. eigh has no `right`, qr has no
/// `values`, and two ops have nothing else. The peers' matrices are column-major.
/// For lstsq, `a` has 2n rows, `right` holds b, and `left` gets x.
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

  [[nodiscard]] bool solves() const { return op == Decomposition::lstsq; }
  [[nodiscard]] int rows() const { return solves() ? 2 * n : n; }
  [[nodiscard]] int cols_of_factors() const { return solves() ? 1 : n; }

  [[nodiscard]] Factorings operator[](std::int64_t i) const {
    const std::int64_t columns = i * cols_of_factors();
    return {
        op, n, 1, a + i * rows() * n, left + columns * n, values + i * n, right + columns * rows()};
  }
};

namespace native {

template <class T, class Real>
void decompose_with_eigen(const Factorings<T, Real>& batch);

}  // namespace native
}  // namespace race
