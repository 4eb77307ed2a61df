#include "src/cpu/lapack.hpp"

#include <complex>
#include <cstddef>

namespace {

// The Fortran interface. Complex routines take `Extra` real workspace, and each character argument
// has a hidden length at the end.
using Int = const int&;
using Char = const char&;
using Length = std::size_t;
using shoal::Real;
template <class T, class... Extra>
using Heevd = void(Char, Char, Int, T*, Int, Real<T>*, T*, Int, Extra..., int*, Int, int&, Length,
                   Length);
template <class T>
using Geqrf = void(Int, Int, T*, Int, T*, T*, Int, int&);
template <class T>
using Ungqr = void(Int, Int, Int, T*, Int, const T*, T*, Int, int&);
template <class T, class... Extra>
using Gesdd = void(Char, Int, Int, T*, Int, Real<T>*, T*, Int, T*, Int, T*, Int, Extra..., int*,
                   int&, Length);
template <class T, class... Extra>
using Gelsd = void(Int, Int, Int, T*, Int, T*, Int, Real<T>*, const Real<T>&, int&, T*, Int,
                   Extra..., int*, int&);

using C64 = std::complex<float>;
using C128 = std::complex<double>;

}  // namespace

// clang-format off
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
Heevd<float> ssyevd_; Heevd<C64, float*, Int> cheevd_;
Heevd<double> dsyevd_; Heevd<C128, double*, Int> zheevd_;
Geqrf<float> sgeqrf_; Geqrf<double> dgeqrf_; Geqrf<C64> cgeqrf_;         Geqrf<C128> zgeqrf_;
Ungqr<float> sorgqr_; Ungqr<double> dorgqr_; Ungqr<C64> cungqr_;         Ungqr<C128> zungqr_;
Gesdd<float> sgesdd_; Gesdd<double> dgesdd_; Gesdd<C64, float*> cgesdd_; Gesdd<C128, double*> zgesdd_;
Gelsd<float> sgelsd_; Gelsd<double> dgelsd_; Gelsd<C64, float*> cgelsd_; Gelsd<C128, double*> zgelsd_;
}
// NOLINTEND(readability-identifier-naming)
// clang-format on

namespace shoal::cpu {
namespace {

/// The one of two that has T's precision.
template <class T, class Single, class Double>
auto* with_precision(Single* for_single, Double* for_double) {
  if constexpr (sizeof(Real<T>) == sizeof(float)) {
    return for_single;
  } else {
    return for_double;
  }
}

}  // namespace

template <class T>
bool Lapack<T>::heevd(char job, char triangle, int n, T* a, int lda, R* values, const Work& work) {
  int info = 0;
  if constexpr (kIsComplex<T>) {
    with_precision<T>(cheevd_, zheevd_)(job, triangle, n, a, lda, values, work.elements, work.size,
                                        work.reals, work.real_size, work.integers,
                                        work.integer_size, info, 1, 1);
  } else {
    with_precision<T>(ssyevd_, dsyevd_)(job, triangle, n, a, lda, values, work.elements, work.size,
                                        work.integers, work.integer_size, info, 1, 1);
  }
  return info == 0;
}

template <class T>
void Lapack<T>::geqrf(int m, int n, T* a, int lda, T* taus, const Work& work) {
  int info = 0;
  if constexpr (kIsComplex<T>) {
    with_precision<T>(cgeqrf_, zgeqrf_)(m, n, a, lda, taus, work.elements, work.size, info);
  } else {
    with_precision<T>(sgeqrf_, dgeqrf_)(m, n, a, lda, taus, work.elements, work.size, info);
  }
}

template <class T>
void Lapack<T>::ungqr(int m, int n, int reflections, T* a, const T* taus, const Work& work) {
  int info = 0;
  if constexpr (kIsComplex<T>) {
    with_precision<T>(cungqr_, zungqr_)(m, n, reflections, a, m, taus, work.elements, work.size,
                                        info);
  } else {
    with_precision<T>(sorgqr_, dorgqr_)(m, n, reflections, a, m, taus, work.elements, work.size,
                                        info);
  }
}

template <class T>
bool Lapack<T>::gesdd(char job, int m, int n, T* a, int lda, R* s, T* u, T* vh, int vh_rows,
                      const Work& work) {
  int info = 0;
  if constexpr (kIsComplex<T>) {
    with_precision<T>(cgesdd_, zgesdd_)(job, m, n, a, lda, s, u, m, vh, vh_rows, work.elements,
                                        work.size, work.reals, work.integers, info, 1);
  } else {
    with_precision<T>(sgesdd_, dgesdd_)(job, m, n, a, lda, s, u, m, vh, vh_rows, work.elements,
                                        work.size, work.integers, info, 1);
  }
  return info == 0;
}

template <class T>
bool Lapack<T>::gelsd(int m, int n, int sides, T* a, int lda, T* b, int ldb, R* s, R rcond,
                      int& rank, const Work& work) {
  int info = 0;
  if constexpr (kIsComplex<T>) {
    with_precision<T>(cgelsd_, zgelsd_)(m, n, sides, a, lda, b, ldb, s, rcond, rank, work.elements,
                                        work.size, work.reals, work.integers, info);
  } else {
    with_precision<T>(sgelsd_, dgelsd_)(m, n, sides, a, lda, b, ldb, s, rcond, rank, work.elements,
                                        work.size, work.integers, info);
  }
  return info == 0;
}

#define SHOAL_INSTANTIATE(T) template struct Lapack<T>;
SHOAL_FOR_EACH_FLOATING_TYPE(SHOAL_INSTANTIATE)
#undef SHOAL_INSTANTIATE

}  // namespace shoal::cpu
