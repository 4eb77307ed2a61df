#pragma once

// LAPACK's orthogonal decompositions, on column-major matrices with no extent of 0. Those without a
// leading dimension are packed.

#include "src/scalar.hpp"

namespace shoal::cpu {

/// A routine that is given `size` -1 only puts the sizes that it wants in each first element.
template <class T>
struct LapackWork {
  T* elements;
  Real<T>* reals;
  int* integers;
  int size = -1;
  int real_size = -1;
  int integer_size = -1;
};

/// Each has LAPACK's arguments, and returns whether it converged.
template <class T>
struct Lapack {
  using R = Real<T>;
  using Work = LapackWork<T>;

  static bool heevd(char job, char triangle, int n, T* a, int lda, R* values, const Work& work);
  static void geqrf(int m, int n, T* a, int lda, T* taus, const Work& work);
  static void ungqr(int m, int n, int reflections, T* a, const T* taus, const Work& work);
  /// It tells only the first of its three sizes.
  static bool gesdd(char job, int m, int n, T* a, int lda, R* s, T* u, T* vh, int vh_rows,
                    const Work& work);
  /// b has max(m, n) rows.
  static bool gelsd(int m, int n, int sides, T* a, int lda, T* b, int ldb, R* s, R rcond, int& rank,
                    const Work& work);
};

}  // namespace shoal::cpu
