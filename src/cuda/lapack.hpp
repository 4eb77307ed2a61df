#pragma once

// The orthogonal decompositions of cuSOLVER and cuBLAS, on packed column-major matrices that are
// finite and not empty. Those of cuSOLVER may block the host.

#include "src/cuda/blas.hpp"
#include "src/scalar.hpp"

namespace shoal::cuda {

struct LapackShape {
  int rows = 0;
  int cols = 0;
  bool has_vectors = false;
  /// Whether u is square. In a batch it always is.
  bool is_full = false;
  /// Whether the routine for a batch is called. The other takes a count of 1.
  bool is_batched = false;
};

/// Each matrix has an `info`, which is 0 if it converged.
template <class T>
struct Lapack {
  struct Work {
    T* data;
    int size;
  };

  /// syevjBatched or syevd, on the lower triangle. The vectors replace `a`.
  static int eigh_work(Libraries& libraries, const LapackShape& shape, int count);
  static void eigh(Libraries& libraries, const LapackShape& shape, T* a, Real<T>* values, Work work,
                   int* info, int count);

  /// gesvdjBatched or gesvdj, for a = u diag(s) v^H with no more columns than rows.
  static int svd_work(Libraries& libraries, const LapackShape& shape, int count);
  static void svd(Libraries& libraries, const LapackShape& shape, T* a, Real<T>* s, T* u, T* v,
                  Work work, int* info, int count);

  /// The arrays of pointers are on the device.
  static void geqrf_batched(Libraries& libraries, const LapackShape& shape, T* const* a,
                            T* const* taus, int count);
};

}  // namespace shoal::cuda
