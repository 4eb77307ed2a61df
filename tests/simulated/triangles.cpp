// The Cholesky and triangular routines of cuSOLVER and cuBLAS, on BLAS and LAPACK.

#include <algorithm>
#include <cstring>

#include "tests/simulated/libraries.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace shoal::simulated {
namespace {

template <class T>
using Potrf = void(Char, Int, T*, Int, int*, std::size_t);
template <class T>
using Trsm = void(Char, Char, Char, Char, Int, Int, const T&, const T*, Int, T*, Int, std::size_t,
                  std::size_t, std::size_t, std::size_t);

template <class R, class T>
cusolverStatus_t potrf(Potrf<T>* routine, cusolverDnHandle_t handle, cublasFillMode_t triangle,
                       int n, T** a, int lda, int* info, int count) {
  require(triangle == CUBLAS_FILL_MODE_LOWER, "only lower triangles are simulated");
  require_array(a, count);
  require_array(info, count);
  enqueue_batch(handle, count, Long{n} * n, [=](Long i) {
    require_matrix(a[i], n, n, lda);
    for (Long j = 0; j < n; ++j) {
      require(is_finite<R>(a[i] + j * lda + j, n - j),
              "Cholesky was given a non-finite matrix, which it may accept");
    }
    routine('L', n, a[i], lda, info + i, 1);
    // The other triangle is the routine's scratch.
    for (Long j = 0; j < n; ++j) std::memset(a[i] + j * lda, 0xff, j * sizeof(T));
  });
  return CUSOLVER_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t trsm(Trsm<T>* routine, cublasHandle_t handle, cublasSideMode_t side,
                    cublasFillMode_t triangle, cublasOperation_t operation,
                    cublasDiagType_t diagonal, int n, int columns, T alpha, const T* const* a,
                    int lda, T* const* b, int ldb, int count) {
  require(side == CUBLAS_SIDE_LEFT && triangle == CUBLAS_FILL_MODE_LOWER &&
              diagonal == CUBLAS_DIAG_NON_UNIT,
          "only solves with whole lower triangles on the left are simulated");
  require(columns <= 524280, "too many right-hand sides");
  require_array(a, count);
  require_array(b, count);
  enqueue_batch(handle, count, Long{n} * std::max(n, columns), [=](Long i) {
    require_matrix(a[i], n, n, lda);
    require_matrix(b[i], n, columns, ldb);
    routine('L', 'L', letter(operation), 'N', n, columns, alpha, a[i], lda, b[i], ldb, 1, 1, 1, 1);
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace
}  // namespace shoal::simulated

using namespace shoal::simulated;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define SHOAL_SIMULATE(X, x, T, R)                                                                \
  extern "C" Potrf<T> x##potrf_;                                                                  \
  extern "C" Trsm<T> x##trsm_;                                                                    \
  cusolverStatus_t cusolverDn##X##potrfBatched(cusolverDnHandle_t handle,                         \
                                               cublasFillMode_t triangle, int n, T* a[], int lda, \
                                               int* info, int count) {                            \
    return potrf<R, T>(x##potrf_, handle, triangle, n, a, lda, info, count);                      \
  }                                                                                               \
  cublasStatus_t cublas##X##trsmBatched(                                                          \
      cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t triangle,                    \
      cublasOperation_t op, cublasDiagType_t diagonal, int n, int columns, const T* alpha,        \
      const T* const a[], int lda, T* const b[], int ldb, int count) {                            \
    return trsm<T>(x##trsm_, handle, side, triangle, op, diagonal, n, columns, *alpha, a, lda, b, \
                   ldb, count);                                                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

SHOAL_SIMULATE(S, s, float, float)
SHOAL_SIMULATE(D, d, double, double)
SHOAL_SIMULATE(C, c, cuComplex, float)
SHOAL_SIMULATE(Z, z, cuDoubleComplex, double)

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
