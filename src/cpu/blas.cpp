#include "src/cpu/blas.hpp"

#include <omp.h>

#include <array>
#include <complex>
#include <cstddef>
#include <mutex>
#include <tuple>

namespace {

// The Fortran interface. Each character argument has a hidden length at the end.
using Int = const int&;
using Char = const char&;
template <class T>
using Gemm = void(Char, Char, Int, Int, Int, const T&, const T*, Int, const T*, Int, const T&, T*,
                  Int, std::size_t, std::size_t);
template <class T>
using Gemv = void(Char, Int, Int, const T&, const T*, Int, const T*, Int, const T&, T*, Int,
                  std::size_t);
template <class T>
using Getrf = void(Int, Int, T*, Int, int*, int&);
template <class T>
using Getri = void(Int, T*, Int, const int*, T*, Int, int&);
template <class T>
using Getrs = void(Char, Int, Int, const T*, Int, const int*, T*, Int, int&, std::size_t);

// Of potri too.
template <class T>
using Potrf = void(Char, Int, T*, Int, int&, std::size_t);

using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

}  // namespace

// clang-format off
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
Gemm<float> sgemm_;   Gemm<double> dgemm_;   Gemm<Complex64> cgemm_;   Gemm<Complex128> zgemm_;
Gemv<float> sgemv_;   Gemv<double> dgemv_;   Gemv<Complex64> cgemv_;   Gemv<Complex128> zgemv_;
Getrf<float> sgetrf_; Getrf<double> dgetrf_; Getrf<Complex64> cgetrf_; Getrf<Complex128> zgetrf_;
Getri<float> sgetri_; Getri<double> dgetri_; Getri<Complex64> cgetri_; Getri<Complex128> zgetri_;
Getrs<float> sgetrs_; Getrs<double> dgetrs_; Getrs<Complex64> cgetrs_; Getrs<Complex128> zgetrs_;
Potrf<float> spotrf_; Potrf<double> dpotrf_; Potrf<Complex64> cpotrf_; Potrf<Complex128> zpotrf_;
Potrf<float> spotri_; Potrf<double> dpotri_; Potrf<Complex64> cpotri_; Potrf<Complex128> zpotri_;
[[gnu::weak]] int openblas_get_parallel();
}
// NOLINTEND(readability-identifier-naming)
// clang-format on

namespace shoal::cpu {
namespace {

constexpr auto kRoutines = std::make_tuple(
    sgemm_, dgemm_, cgemm_, zgemm_, sgemv_, dgemv_, cgemv_, zgemv_, sgetrf_, dgetrf_, cgetrf_,
    zgetrf_, sgetri_, dgetri_, cgetri_, zgetri_, sgetrs_, dgetrs_, cgetrs_, zgetrs_);

template <class Signature>
constexpr Signature* kRoutine = std::get<Signature*>(kRoutines);

// What openblas_get_parallel() returns.
constexpr int kSerialBuild = 0;
constexpr int kOpenMpBuild = 2;

std::recursive_mutex blas_turn;

/// The OpenMP build of OpenBLAS has one count of threads for the process. A threaded call with
/// another count frees buffers that running calls still use, and their results are then wrong. The
/// serial build may have no locks at all.
bool must_take_turns(int threads) {
  if (threads == 0 || openblas_get_parallel == nullptr) return false;
  const int build = openblas_get_parallel();
  return build == kSerialBuild || (build == kOpenMpBuild && threads > 1 && omp_in_parallel() == 0);
}

/// y = alpha op(a) x + beta y, where op(a) is m by k.
template <class T>
void gemv(int m, int k, T alpha, const T* a, BlasOperand form, const T* x, int x_stride, T beta,
          T* y) {
  const bool plain = form.transform == 'N';
  if (kIsComplex<T> && plain) {
    // OpenBLAS 0.3.21 reads one step past the end of x here. So the last term has a call of its
    // own, on a copy with room after it.
    const int lda = form.leading_dimension;
    const std::array<T, 2> last{x[Index{k - 1} * x_stride]};
    kRoutine<Gemv<T>>('N', m, 1, alpha, a + Index{k - 1} * lda, lda, last.data(), 1, beta, y, 1, 1);
    kRoutine<Gemv<T>>('N', m, k - 1, alpha, a, lda, x, x_stride, T{1}, y, 1, 1);
    return;
  }
  kRoutine<Gemv<T>>(form.transform, plain ? m : k, plain ? k : m, alpha, a, form.leading_dimension,
                    x, x_stride, beta, y, 1, 1);
}

}  // namespace

template <class T>
void Blas<T>::gemm(int m, int n, int k, T alpha, const T* a, BlasOperand a_form, const T* b,
                   BlasOperand b_form, T beta, T* c, int ldc) {
  if (n == 1 && b_form.transform != 'C') {
    gemv(m, k, alpha, a, a_form, b, b_form.transform == 'N' ? 1 : b_form.leading_dimension, beta,
         c);
    return;
  }
  kRoutine<Gemm<T>>(a_form.transform, b_form.transform, m, n, k, alpha, a, a_form.leading_dimension,
                    b, b_form.leading_dimension, beta, c, ldc, 1, 1);
}

template <class T>
bool Blas<T>::potrf(int n, T* a, int lda) {
  int info = 0;
  std::get<Potrf<T>*>(std::make_tuple(spotrf_, dpotrf_, cpotrf_, zpotrf_))('L', n, a, lda, info, 1);
  return info == 0;
}

// `info` is not needed below: the arguments are valid, and callers look at the pivots themselves.

template <class T>
void Blas<T>::getrf(int n, T* a, int lda, int* pivots) {
  int info = 0;
  kRoutine<Getrf<T>>(n, n, a, lda, pivots, info);
}

template <class T>
void Blas<T>::getri(int n, T* a, int lda, const int* pivots, T* work, int work_size) {
  int info = 0;
  kRoutine<Getri<T>>(n, a, lda, pivots, work, work_size, info);
}

template <class T>
void Blas<T>::getrs(int n, int columns, const T* a, int lda, const int* pivots, T* b, int ldb) {
  int info = 0;
  kRoutine<Getrs<T>>('N', n, columns, a, lda, pivots, b, ldb, info, 1);
}

template <class T>
void Blas<T>::potri(int n, T* a, int lda) {
  int info = 0;
  std::get<Potrf<T>*>(std::make_tuple(spotri_, dpotri_, cpotri_, zpotri_))('L', n, a, lda, info, 1);
}

template struct Blas<float>;
template struct Blas<double>;
template struct Blas<Complex64>;
template struct Blas<Complex128>;

bool blas_allows_concurrent_calls() {
  // OpenBLAS's pthread build would oversubscribe the cores, and its serial build may lack locks.
  return openblas_get_parallel == nullptr || openblas_get_parallel() == kOpenMpBuild;
}

OpenMpThreads::OpenMpThreads(int threads) : previous_(threads > 0 ? omp_get_max_threads() : 0) {
  if (threads > 0) omp_set_num_threads(threads);
}

OpenMpThreads::~OpenMpThreads() {
  if (previous_ > 0) omp_set_num_threads(previous_);
}

BlasThreads::BlasThreads(int threads) : setting_(threads), has_turn_(must_take_turns(threads)) {
  if (has_turn_) blas_turn.lock();
}

BlasThreads::~BlasThreads() {
  if (has_turn_) blas_turn.unlock();
}

}  // namespace shoal::cpu
