#pragma once

// The BLAS and LAPACK routines that shoal calls. Matrices are column-major.

#include "src/blas_operand.hpp"

namespace shoal::cpu {

template <class T>
struct Blas {
  /// c = alpha a b + beta c, by gemv where c is a vector.
  static void gemm(int m, int n, int k, T alpha, const T* a, BlasOperand a_form, const T* b,
                   BlasOperand b_form, T beta, T* c, int ldc);
  static void getrf(int n, T* a, int lda, int* pivots);
  /// Leaves `a` as it is if a pivot is zero.
  static void getri(int n, T* a, int lda, const int* pivots, T* work, int work_size);
  static void getrs(int n, int columns, const T* a, int lda, const int* pivots, T* b, int ldb);
  /// These two use the lower triangle. The first returns whether the matrix is positive definite.
  static bool potrf(int n, T* a, int lda);
  static void potri(int n, T* a, int lda);
};

/// Whether several OpenMP threads may each be in a call. If not, BLAS's own threads do the work.
bool blas_allows_concurrent_calls();

/// Holds a library that follows OpenMP's setting to `threads` threads while it lives. 0 changes
/// nothing.
class OpenMpThreads {
 public:
  explicit OpenMpThreads(int threads);
  OpenMpThreads(const OpenMpThreads&) = delete;
  OpenMpThreads& operator=(const OpenMpThreads&) = delete;
  ~OpenMpThreads();

 private:
  int previous_;
};

/// The same for BLAS. If that would be unsafe beside another context's calls, it waits its turn.
class BlasThreads {
 public:
  explicit BlasThreads(int threads);
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;
  ~BlasThreads();

 private:
  OpenMpThreads setting_;
  bool has_turn_;
};

}  // namespace shoal::cpu
