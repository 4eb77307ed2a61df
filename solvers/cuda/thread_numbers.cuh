#pragma once

// The numbers of solvers/spectral/ on a GPU: one scalar in each thread.

#include <array>
#include <cmath>
#include <limits>

#include "src/cuda/complex.hpp"
#include "src/team.hpp"

#define SHOAL_NUMBERS_NAMESPACE shoal::cuda::numbers
#define SHOAL_STEP SHOAL_HOST_DEVICE inline
#define SHOAL_STAGE SHOAL_STEP
#define SHOAL_UNROLL

namespace SHOAL_NUMBERS_NAMESPACE {

template <class T>
using Number = T;
template <class T>
using Vec = Real<T>;
template <class T>
using Mask = bool;

template <class T>
inline constexpr int kLanes = 1;
template <class T>
inline constexpr int kStrip = 1;

template <class R>
struct Values {
  R* data;

  [[nodiscard]] constexpr R get(int i) const { return data[i]; }
  constexpr void set(int i, R value) const { data[i] = value; }
};

// clang-format off
template <class T> constexpr Real<T> splat(std::type_identity_t<Real<T>> value) { return value; }
template <class R> SHOAL_STEP R absolute(R a) { return std::fabs(a); }
template <class R> SHOAL_STEP R root(R a) { return std::sqrt(a); }
template <class R> constexpr R larger(R a, R b) { return a < b ? b : a; }
template <class R> SHOAL_STEP R fused(R a, R b, R c) { return std::fma(a, b, c); }
template <class R> SHOAL_STEP R less_product(R c, R a, R b) { return std::fma(-a, b, c); }
template <class R> constexpr R pick(bool condition, R a, R b) { return condition ? a : b; }
constexpr bool both(bool a, bool b) { return a && b; }
constexpr bool unless(bool excluded, bool a) { return a && !excluded; }
template <class T> constexpr bool anywhere(bool condition) { return condition; }
template <class R> constexpr R lowest_lane(R a) { return a; }
template <class R> constexpr R highest_lane(R a) { return a; }
template <class T> SHOAL_STEP T load_number(const Real<T>* at) { return *reinterpret_cast<const T*>(at); }
template <class T> SHOAL_STEP void store_number(T a, Real<T>* at) { *reinterpret_cast<T*>(at) = a; }
template <class T> constexpr T from_real(Real<T> a) { return a; }
template <class T> constexpr T select(bool condition, T a, T b) { return condition ? a : b; }
template <class T> constexpr T negate(T a) { return -a; }
template <class T> constexpr T plus(T a, T b) { return a + b; }
template <class T> SHOAL_STEP T mul(T a, T b) { return a * b; }
// clang-format on

template <class Team, class R>
SHOAL_STEP R total(const Team& team, R own) {
  return team.reduce(own, Plus());
}

template <class Team, class R>
SHOAL_STEP R greatest(const Team& team, R own) {
  return team.reduce(own, Larger());
}

/// The power of two that takes a normal `size` into [2, 4).
template <class T>
SHOAL_STEP Real<T> unit_scale(Real<T> size) {
  return std::ldexp(Real<T>{1}, 1 - std::ilogb(size));
}

template <class T>
constexpr Real<T> real_part(T a) {
  if constexpr (kIsComplex<T>) {
    return a.re;
  } else {
    return a;
  }
}

template <class T>
constexpr Real<T> imaginary_part([[maybe_unused]] T a) {
  if constexpr (kIsComplex<T>) {
    return a.im;
  } else {
    return 0;
  }
}

template <class T>
constexpr T from_parts(Real<T> re, [[maybe_unused]] Real<T> im) {
  if constexpr (kIsComplex<T>) {
    return {re, im};
  } else {
    return re;
  }
}

template <class T>
constexpr T scale(T a, Real<T> factor) {
  return from_parts<T>(real_part(a) * factor, imaginary_part(a) * factor);
}

template <class T>
constexpr T divided(T a, Real<T> divisor) {
  return from_parts<T>(real_part(a) / divisor, imaginary_part(a) / divisor);
}

/// a + b factor.
template <class T>
SHOAL_STEP T add_scaled(T a, T b, Real<T> factor) {
  return from_parts<T>(fused(real_part(b), factor, real_part(a)),
                       fused(imaginary_part(b), factor, imaginary_part(a)));
}

template <class T>
SHOAL_STEP T subtract_scaled(T a, T b, Real<T> factor) {
  return add_scaled(a, b, -factor);
}

}  // namespace SHOAL_NUMBERS_NAMESPACE
