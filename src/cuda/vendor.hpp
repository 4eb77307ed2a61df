#pragma once

// How the wrappers of cuBLAS and cuSOLVER reach a routine.

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <string_view>
#include <tuple>

#include "src/cuda/blas.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal::cuda {

/// The one of four, in the order S, D, C, Z, that goes with T.
template <class T, class... Choices>
constexpr auto pick(Choices... choices) {
  return std::get<2 * kIsComplex<T> + (sizeof(Real<T>) == sizeof(double))>(std::tuple(choices...));
}

#define SHOAL_TEXT(NAME) #NAME
/// A routine of the vendor's header, under the name that the header's macros give it.
#define SHOAL_FIND(LIBRARY, NAME) \
  reinterpret_cast<decltype(&(NAME))>(find_routine(Library::LIBRARY, SHOAL_TEXT(NAME)))
#define SHOAL_ONCE(VALUE)              \
  [] {                                 \
    static const auto value = (VALUE); \
    return value;                      \
  }()
#define SHOAL_CUBLAS(NAME) SHOAL_ONCE(SHOAL_FIND(cublas, cublas##NAME))
#define SHOAL_CUSOLVER(NAME) SHOAL_ONCE(SHOAL_FIND(cusolver, cusolverDn##NAME))
#define SHOAL_TYPED(LIBRARY, NAME) \
  pick<T>(LIBRARY(S##NAME), LIBRARY(D##NAME), LIBRARY(C##NAME), LIBRARY(Z##NAME))

/// The libraries' own name for T.
template <class T>
using Vendor = decltype(pick<T>(float{}, double{}, cuComplex{}, cuDoubleComplex{}));

inline void check(cublasStatus_t status, std::string_view routine) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail<SystemError>("cuda", "cuBLAS failed in {}: {}", routine,
                    SHOAL_CUBLAS(GetStatusString)(status));
}

inline void check(cusolverStatus_t status, std::string_view routine) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  fail<SystemError>("cuda", "cuSOLVER failed in {}, with status {}", routine,
                    static_cast<int>(status));
}

/// cuSOLVER counts its workspace in an int, which overflows for the largest matrices.
inline int checked_work(int size, std::string_view routine) {
  if (size < 0) {
    fail("cuda",
         "the matrix is too large for cuSOLVER's {}: its workspace has 2^31 elements or more",
         routine);
  }
  return size;
}

}  // namespace shoal::cuda
