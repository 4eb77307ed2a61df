// The orthogonal decompositions of cuSOLVER and cuBLAS, on LAPACK. The Jacobi methods may fail to
// converge, so here they do, on about one matrix in seven.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <span>
#include <vector>

#include "src/cpu/lapack.hpp"
#include "tests/simulated/libraries.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

struct syevjInfo {};
struct gesvdjInfo {};

namespace shoal::simulated {
namespace {

int work_size(int rows, int count) { return (3 * rows + 5) * count; }

/// V is the libraries' name for T.
template <class T, class V>
struct StandIn {
  using R = Real<T>;
  using Lapack = cpu::Lapack<T>;

  /// More than any of the routines needs.
  struct HostWork {
    HostWork(int m, int n)
        : elements(8 * (m + 16) * (n + 64)), reals(elements.size()), integers(8 * (m + n)) {}

    operator cpu::LapackWork<T>() {
      const auto size = static_cast<int>(elements.size());
      return {elements.data(),
              reals.data(),
              integers.data(),
              size,
              size,
              static_cast<int>(integers.size())};
    }

    std::vector<T> elements;
    std::vector<R> reals;
    std::vector<int> integers;
  };

  static T* host(V* data) { return reinterpret_cast<T*>(data); }
  static void spoil(V* data, Long count) { std::memset(data, 0xff, count * sizeof(V)); }

  static void require_input(V* a, int m, int n, int lda) {
    require(lda == m, "only packed matrices are simulated");
    const std::span parts(reinterpret_cast<R*>(a), require_matrix(a, m, n, lda) * kParts<T>);
    require(std::ranges::all_of(parts, [](R part) { return std::isfinite(part); }),
            "a decomposition was given a non-finite matrix, for which it may return anything");
  }

  static void require_work(V* work, int size, int rows, int* info, int count) {
    require(size >= work_size(rows, count), "the workspace is too small");
    require(count <= 16384, "cuSOLVER has refused batches this large");
    require_array(work, size);
    require_array(info, count);
  }

  /// It depends on the matrix alone, and not on its place in a batch.
  static bool stalls(V* a) { return std::lround(std::real(*host(a)) * 1000) % 7 == 3; }

  static cusolverStatus_t eigh(cusolverDnHandle_t handle, cusolverEigMode_t job,
                               cublasFillMode_t triangle, int n, V* all, int lda, R* values,
                               V* work, int size, int* info, bool is_jacobi, int count) {
    require_work(work, size, n, info, count);
    require_array(values, Long{n} * count);
    enqueue_batch(handle, count, Long{n} * n, [=](Long i) {
      V* const a = all + i * n * n;
      require_input(a, n, n, lda);
      const bool has_vectors = job == CUSOLVER_EIG_MODE_VECTOR;
      // cuSOLVER has returned NaN for finite matrices, and reported success.
      const bool misreports = std::lround(std::real(*host(a)) * 1000) % 7 == 5;
      const bool converged =
          !(is_jacobi && stalls(a)) &&
          Lapack::heevd(has_vectors ? 'V' : 'N', triangle == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U', n,
                        host(a), n, values + i * n, HostWork(n, n));
      info[i] = converged ? 0 : n + 1;
      if (!converged || !has_vectors || misreports) spoil(a, Long{n} * n);
      if (i == 0) spoil(work, size);
    });
    return CUSOLVER_STATUS_SUCCESS;
  }

  static cusolverStatus_t svd(cusolverDnHandle_t handle, cusolverEigMode_t job, bool is_full, int m,
                              int n, V* all, int lda, R* s, V* all_u, int ldu, V* all_v, int ldv,
                              V* work, int size, int* info, int count) {
    require(m >= n && ldu == m && ldv == n, "only tall, packed matrices are simulated");
    require_work(work, size, m, info, count);
    const Long u_size = Long{m} * (is_full ? m : n);
    require_array(s, Long{n} * count);
    require_array(all_u, u_size * count);
    require_array(all_v, Long{n} * n * count);
    enqueue_batch(handle, count, u_size, [=](Long i) {
      V* const a = all + i * m * n;
      V* const u = all_u + i * u_size;
      V* const v = all_v + i * n * n;
      require_input(a, m, n, lda);
      std::vector<T> vh(n * n);
      const bool converged =
          !stalls(a) && Lapack::gesdd(is_full ? 'A' : 'S', m, n, host(a), m, s + i * n, host(u),
                                      vh.data(), n, HostWork(m, is_full ? m : n));
      info[i] = converged ? 0 : n + 1;
      for (int k = 0; k < n * n; ++k) {
        host(v)[k] = vh[k % n * n + k / n];
        if constexpr (kIsComplex<T>) host(v)[k] = std::conj(host(v)[k]);
      }
      spoil(a, Long{m} * n);
      if (i == 0) spoil(work, size);
      if (converged && job == CUSOLVER_EIG_MODE_VECTOR) return;
      spoil(u, u_size);
      spoil(v, Long{n} * n);
    });
    return CUSOLVER_STATUS_SUCCESS;
  }

  static cublasStatus_t qr(cublasHandle_t handle, int m, int n, V* const* a, int lda,
                           V* const* taus, int* info, int count) {
    require(!is_device_memory(info), "the info of geqrfBatched is on the host");
    require_array(a, count);
    require_array(taus, count);
    *info = 0;
    enqueue_batch(handle, count, Long{m} * n, [=](Long i) {
      require_input(a[i], m, n, lda);
      require_array(taus[i], std::min(m, n));
      Lapack::geqrf(m, n, host(a[i]), m, host(taus[i]), HostWork(m, n));
    });
    return CUBLAS_STATUS_SUCCESS;
  }
};

cusolverStatus_t answer(int* size, int rows, int count) {
  *size = work_size(rows, count);
  return CUSOLVER_STATUS_SUCCESS;
}

}  // namespace
}  // namespace shoal::simulated

using namespace shoal::simulated;
using Handle = cusolverDnHandle_t;
using Job = cusolverEigMode_t;
using Fill = cublasFillMode_t;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define SHOAL_SIMULATE(X, SY, T, V, R)                                                             \
  cusolverStatus_t cusolverDn##X##SY##evjBatched_bufferSize(                                       \
      Handle, Job, Fill, int n, const V*, int, const R*, int* size, syevjInfo_t, int count) {      \
    return answer(size, n, count);                                                                 \
  }                                                                                                \
  cusolverStatus_t cusolverDn##X##SY##evd_bufferSize(Handle, Job, Fill, int n, const V*, int,      \
                                                     const R*, int* size) {                        \
    return answer(size, n, 1);                                                                     \
  }                                                                                                \
  cusolverStatus_t cusolverDn##X##gesvdjBatched_bufferSize(Handle, Job, int m, int, const V*, int, \
                                                           const R*, const V*, int, const V*, int, \
                                                           int* size, gesvdjInfo_t, int count) {   \
    return answer(size, m, count);                                                                 \
  }                                                                                                \
  cusolverStatus_t cusolverDn##X##gesvdj_bufferSize(Handle, Job, int, int m, int, const V*, int,   \
                                                    const R*, const V*, int, const V*, int,        \
                                                    int* size, gesvdjInfo_t) {                     \
    return answer(size, m, 1);                                                                     \
  }                                                                                                \
  cusolverStatus_t cusolverDn##X##SY##evjBatched(Handle handle, Job job, Fill fill, int n, V* a,   \
                                                 int lda, R* values, V* work, int size, int* info, \
                                                 syevjInfo_t settings, int count) {                \
    require(settings != nullptr, "syevjBatched has no settings");                                  \
    return StandIn<T, V>::eigh(handle, job, fill, n, a, lda, values, work, size, info, true,       \
                               count);                                                             \
  }                                                                                                \
  cusolverStatus_t cusolverDn##X##SY##evd(Handle handle, Job job, Fill fill, int n, V* a, int lda, \
                                          R* values, V* work, int size, int* info) {               \
    return StandIn<T, V>::eigh(handle, job, fill, n, a, lda, values, work, size, info, false, 1);  \
  }                                                                                                \
  cusolverStatus_t cusolverDn##X##gesvdjBatched(                                                   \
      Handle handle, Job job, int m, int n, V* a, int lda, R* s, V* u, int ldu, V* v, int ldv,     \
      V* work, int size, int* info, gesvdjInfo_t settings, int count) {                            \
    require(settings != nullptr, "gesvdjBatched has no settings");                                 \
    require(m <= 32 && n <= 32, "gesvdjBatched takes m and n up to 32");                           \
    return StandIn<T, V>::svd(handle, job, true, m, n, a, lda, s, u, ldu, v, ldv, work, size,      \
                              info, count);                                                        \
  }                                                                                                \
  cusolverStatus_t cusolverDn##X##gesvdj(Handle handle, Job job, int economy, int m, int n, V* a,  \
                                         int lda, R* s, V* u, int ldu, V* v, int ldv, V* work,     \
                                         int size, int* info, gesvdjInfo_t settings) {             \
    require(settings != nullptr, "gesvdj has no settings");                                        \
    return StandIn<T, V>::svd(handle, job, economy == 0, m, n, a, lda, s, u, ldu, v, ldv, work,    \
                              size, info, 1);                                                      \
  }                                                                                                \
  cublasStatus_t cublas##X##geqrfBatched(cublasHandle_t handle, int m, int n, V* const a[],        \
                                         int lda, V* const taus[], int* info, int count) {         \
    return StandIn<T, V>::qr(handle, m, n, a, lda, taus, info, count);                             \
  }

#define SHOAL_SIMULATE_SETTINGS(NAME, TYPE)                  \
  cusolverStatus_t cusolverDnCreate##NAME(TYPE** settings) { \
    *settings = new TYPE;                                    \
    return CUSOLVER_STATUS_SUCCESS;                          \
  }                                                          \
  cusolverStatus_t cusolverDnDestroy##NAME(TYPE* settings) { \
    delete settings;                                         \
    return CUSOLVER_STATUS_SUCCESS;                          \
  }
// NOLINTEND(bugprone-macro-parentheses)

SHOAL_SIMULATE(S, sy, float, float, float)
SHOAL_SIMULATE(D, sy, double, double, double)
SHOAL_SIMULATE(C, he, std::complex<float>, cuComplex, float)
SHOAL_SIMULATE(Z, he, std::complex<double>, cuDoubleComplex, double)
SHOAL_SIMULATE_SETTINGS(SyevjInfo, syevjInfo)
SHOAL_SIMULATE_SETTINGS(GesvdjInfo, gesvdjInfo)

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
