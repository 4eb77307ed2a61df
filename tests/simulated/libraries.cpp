// cuBLAS and cuSOLVER, on BLAS and LAPACK.

#include "tests/simulated/libraries.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace shoal::simulated {
namespace {

template <class T>
using Gemm = void(Char, Char, Int, Int, Int, const T&, const T*, Int, const T*, Int, const T&, T*,
                  Int, std::size_t, std::size_t);
template <class T>
using Getrf = void(Int, Int, T*, Int, int*, int*);
template <class T>
using Getrs = void(Char, Int, Int, const T*, Int, const int*, T*, Int, int*, std::size_t);

template <class T>
cublasStatus_t gemm(Gemm<T>* routine, cublasHandle_t handle, cublasOperation_t op_a,
                    cublasOperation_t op_b, int m, int n, int k, const T* alpha, const T* a,
                    int lda, Long a_stride, const T* b, int ldb, Long b_stride, const T* beta, T* c,
                    int ldc, Long c_stride, int count) {
  require(a_stride >= 0 && b_stride >= 0, "a batch stride is negative");
  require(count == 1 || c_stride >= require_matrix(c, m, n, ldc), "the products may overlap");
  const Long elements = std::max({Long{m} * n, Long{m} * k, Long{k} * n});
  enqueue_batch(handle, count, elements, [=, alpha = *alpha, beta = *beta](Long i) {
    require_matrix(a + i * a_stride, m, k, lda, op_a);
    require_matrix(b + i * b_stride, k, n, ldb, op_b);
    require_matrix(c + i * c_stride, m, n, ldc);
    routine(letter(op_a), letter(op_b), m, n, k, alpha, a + i * a_stride, lda, b + i * b_stride,
            ldb, beta, c + i * c_stride, ldc, 1, 1);
  });
  return CUBLAS_STATUS_SUCCESS;
}

template <class R, class T>
void factor(Getrf<T>* routine, int n, T* a, int lda, int* pivots, int* info) {
  require_matrix(a, n, n, lda);
  require_array(pivots, n);
  require_array(info, 1);
  for (Long j = 0; j < n; ++j) {
    require(is_finite<R>(a + j * lda, n),
            "LU was given a non-finite matrix, for which it may return anything");
  }
  routine(n, n, a, lda, pivots, info);
  for (Long k = 0; k < n; ++k) {  // NVIDIA's LU has no guard for a subnormal pivot.
    R* const pivot = reinterpret_cast<R*>(a + k * (lda + 1));
    const R size = std::abs(pivot[0]) + std::abs(pivot[std::is_same_v<T, R> ? 0 : 1]);
    if (size == 0) return;
    if (std::isnormal(size)) continue;
    pivot[0] = std::numeric_limits<R>::quiet_NaN();
    *info = 0;
    return;
  }
}

template <class T>
void substitute(Getrs<T>* routine, cublasOperation_t operation, int n, int columns, const T* lu,
                int lda, const int* pivots, T* b, int ldb) {
  require_matrix(lu, n, n, lda);
  require_array(pivots, n);
  require_matrix(b, n, columns, ldb);
  require(columns <= 524280, "too many right-hand sides");
  int info = 0;
  routine(letter(operation), n, columns, lu, lda, pivots, b, ldb, &info, 1);
}

template <class R, class T>
void invert(Getrs<T>* routine, int n, const T* lu, int lda, const int* pivots, T* x, int ldx) {
  require_matrix(x, n, n, ldx);
  require(x != lu, "an inverse may not replace its factors");
  for (Long j = 0; j < n; ++j) {
    std::fill_n(x + j * ldx, n, T{});
    *reinterpret_cast<R*>(x + j * ldx + j) = 1;
  }
  int info = 0;
  routine('N', n, n, lu, lda, pivots, x, ldx, &info, 1);
}

/// cuSOLVER's default LU works on a whole copy. Near the largest n, its count overflows.
int getrf_work(int n) { return static_cast<int>(Long{n} * (n + 3)); }

}  // namespace
}  // namespace shoal::simulated

using namespace shoal::simulated;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define SHOAL_SIMULATE(X, x, T, R)                                                                \
  extern "C" Gemm<T> x##gemm_;                                                                    \
  extern "C" Getrf<T> x##getrf_;                                                                  \
  extern "C" Getrs<T> x##getrs_;                                                                  \
  cublasStatus_t cublas##X##gemmStridedBatched(                                                   \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, \
      const T* alpha, const T* a, int lda, Long a_stride, const T* b, int ldb, Long b_stride,     \
      const T* beta, T* c, int ldc, Long c_stride, int count) {                                   \
    return gemm<T>(x##gemm_, handle, op_a, op_b, m, n, k, alpha, a, lda, a_stride, b, ldb,        \
                   b_stride, beta, c, ldc, c_stride, count);                                      \
  }                                                                                               \
  cublasStatus_t cublas##X##getrfBatched(cublasHandle_t handle, int n, T* const a[], int lda,     \
                                         int* pivots, int* info, int count) {                     \
    require_array(a, count);                                                                      \
    enqueue_batch(handle, count, Long{n} * n, [=](Long i) {                                       \
      factor<R, T>(x##getrf_, n, a[i], lda, pivots + i * n, info + i);                            \
    });                                                                                           \
    return CUBLAS_STATUS_SUCCESS;                                                                 \
  }                                                                                               \
  cublasStatus_t cublas##X##getrsBatched(                                                         \
      cublasHandle_t handle, cublasOperation_t op, int n, int columns, const T* const lu[],       \
      int lda, const int* pivots, T* const b[], int ldb, int* info, int count) {                  \
    require(!is_device_memory(info), "the info of getrsBatched is on the host");                  \
    require_array(lu, count);                                                                     \
    require_array(b, count);                                                                      \
    *info = 0;                                                                                    \
    enqueue_batch(handle, count, Long{n} * std::max(n, columns), [=](Long i) {                    \
      substitute<T>(x##getrs_, op, n, columns, lu[i], lda, pivots + i * n, b[i], ldb);            \
    });                                                                                           \
    return CUBLAS_STATUS_SUCCESS;                                                                 \
  }                                                                                               \
  cublasStatus_t cublas##X##gemvStridedBatched(                                                   \
      cublasHandle_t handle, cublasOperation_t op, int m, int n, const T* alpha, const T* a,      \
      int lda, Long a_stride, const T* v, int v_step, Long v_stride, const T* beta, T* y,         \
      int y_step, Long y_stride, int count) {                                                     \
    require(op == CUBLAS_OP_N && v_step == 1 && y_step == 1, "only plain gemv is simulated");     \
    return gemm<T>(x##gemm_, handle, op, op, m, 1, n, alpha, a, lda, a_stride, v, n, v_stride,    \
                   beta, y, m, y_stride, count);                                                  \
  }                                                                                               \
  cublasStatus_t cublas##X##getriBatched(cublasHandle_t handle, int n, const T* const lu[],       \
                                         int lda, const int* pivots, T* const c[], int ldc,       \
                                         int* info, int count) {                                  \
    require_array(info, count);                                                                   \
    enqueue_batch(handle, count, Long{n} * n, [=](Long i) {                                       \
      invert<R, T>(x##getrs_, n, lu[i], lda, pivots + i * n, c[i], ldc);                          \
    });                                                                                           \
    return CUBLAS_STATUS_SUCCESS;                                                                 \
  }                                                                                               \
  cublasStatus_t cublas##X##matinvBatched(cublasHandle_t handle, int n, const T* const a[],       \
                                          int lda, T* const c[], int ldc, int* info, int count) { \
    require(n <= 32, "matinvBatched takes n up to 32");                                           \
    enqueue_batch(handle, count, Long{n} * n, [=](Long i) {                                       \
      std::vector<T> lu(a[i], a[i] + require_matrix(a[i], n, n, lda));                            \
      std::vector<int> pivots(n);                                                                 \
      x##getrf_(n, n, lu.data(), lda, pivots.data(), info + i);                                   \
      invert<R, T>(x##getrs_, n, lu.data(), lda, pivots.data(), c[i], ldc);                       \
    });                                                                                           \
    return CUBLAS_STATUS_SUCCESS;                                                                 \
  }                                                                                               \
  cusolverStatus_t cusolverDn##X##getrf_bufferSize(cusolverDnHandle_t, int, int n, T*, int,       \
                                                   int* size) {                                   \
    *size = getrf_work(n);                                                                        \
    return CUSOLVER_STATUS_SUCCESS;                                                               \
  }                                                                                               \
  cusolverStatus_t cusolverDn##X##getrf(cusolverDnHandle_t handle, int m, int n, T* a, int lda,   \
                                        T* work, int* pivots, int* info) {                        \
    require(m == n, "only square matrices are simulated");                                        \
    require_array(work, getrf_work(n));                                                           \
    enqueue_batch(handle, 1, 0, [=](Long) {                                                       \
      std::memset(work, 0xff, getrf_work(n) * sizeof(T));                                         \
      factor<R, T>(x##getrf_, n, a, lda, pivots, info);                                           \
    });                                                                                           \
    return CUSOLVER_STATUS_SUCCESS;                                                               \
  }                                                                                               \
  cusolverStatus_t cusolverDn##X##getrs(cusolverDnHandle_t handle, cublasOperation_t op, int n,   \
                                        int columns, const T* lu, int lda, const int* pivots,     \
                                        T* b, int ldb, int* info) {                               \
    require_array(info, 1);                                                                       \
    enqueue_batch(handle, 1, 0, [=](Long) {                                                       \
      substitute<T>(x##getrs_, op, n, columns, lu, lda, pivots, b, ldb);                          \
      *info = 0;                                                                                  \
    });                                                                                           \
    return CUSOLVER_STATUS_SUCCESS;                                                               \
  }
// NOLINTEND(bugprone-macro-parentheses)

SHOAL_SIMULATE(S, s, float, float)
SHOAL_SIMULATE(D, d, double, double)
SHOAL_SIMULATE(C, c, cuComplex, float)
SHOAL_SIMULATE(Z, z, cuDoubleComplex, double)

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  cudaDeviceSynchronize();
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t) { return "an error on the simulated device"; }

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  *handle = new cusolverDnContext;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  delete handle;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
