#pragma once

#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "shoal/dtype.hpp"

namespace shoal {

using Index = std::int64_t;

inline constexpr int kCacheLine = 64;

/// For functions that kernels on both kinds of device call. A constexpr function needs no mark.
#ifdef __CUDACC__
#define SHOAL_HOST_DEVICE __host__ __device__
#else
#define SHOAL_HOST_DEVICE
#endif

template <class T>
struct RealOf {
  using type = T;
};

template <template <class> class ComplexOf, class R>
struct RealOf<ComplexOf<R>> {
  using type = R;
};

template <class T>
using Real = typename RealOf<std::remove_const_t<T>>::type;

template <class T>
inline constexpr bool kIsComplex = !std::is_same_v<std::remove_const_t<T>, Real<T>>;

/// Real numbers per element.
template <class T>
inline constexpr int kParts = kIsComplex<T> ? 2 : 1;

template <class T>
inline constexpr Real<T> kEpsilon = std::numeric_limits<Real<T>>::epsilon();

/// Calls `function` with a value of the type of `dtype`, which is one of kFloatingDTypes.
template <class Function>
decltype(auto) with_floating_type(DType dtype, const Function& function) {
  if (dtype == DType::float32) return function(float{});
  if (dtype == DType::float64) return function(double{});
  if (dtype == DType::complex64) return function(std::complex<float>{});
  return function(std::complex<double>{});
}

/// For explicit instantiations.
#define SHOAL_FOR_EACH_FLOATING_TYPE(MACRO) \
  MACRO(float) MACRO(double) MACRO(std::complex<float>) MACRO(std::complex<double>)

template <class Integer>
constexpr Integer ceil_div(Integer value, std::type_identity_t<Integer> divisor) {
  return (value + divisor - 1) / divisor;
}

template <class Integer>
constexpr Integer round_up(Integer value, std::type_identity_t<Integer> multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace shoal
