#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace shoal {

/// Element types, named as in NumPy.
enum class DType : std::uint8_t {
  boolean,
  int8,
  uint8,
  int32,
  int64,
  float32,
  float64,
  complex64,
  complex128,
};

inline constexpr std::array kAllDTypes{DType::boolean, DType::int8,      DType::uint8,
                                       DType::int32,   DType::int64,     DType::float32,
                                       DType::float64, DType::complex64, DType::complex128};

/// The types that the matrix ops compute in.
inline constexpr std::array kFloatingDTypes{DType::float32, DType::float64, DType::complex64,
                                            DType::complex128};

/// Bytes per element.
constexpr std::size_t size_of(DType dtype) {
  constexpr std::array<std::size_t, 9> kSizes{1, 1, 1, 4, 8, 4, 8, 8, 16};
  return kSizes[static_cast<std::size_t>(dtype)];
}

constexpr bool is_complex(DType dtype) {
  return dtype == DType::complex64 || dtype == DType::complex128;
}

/// Real or complex.
constexpr bool is_floating(DType dtype) { return dtype >= DType::float32; }

/// The type of a complex number's parts. Other types are their own.
constexpr DType real_of(DType dtype) {
  if (dtype == DType::complex64) return DType::float32;
  return dtype == DType::complex128 ? DType::float64 : dtype;
}

constexpr std::string_view name_of(DType dtype) {
  constexpr std::array<std::string_view, 9> kNames{
      "bool", "int8", "uint8", "int32", "int64", "float32", "float64", "complex64", "complex128"};
  return kNames[static_cast<std::size_t>(dtype)];
}

/// Maps a C++ type to its DType. Specialise it for another type with the same representation.
template <class T>
struct DTypeOf {};

template <DType Value>
using DTypeConstant = std::integral_constant<DType, Value>;

// clang-format off
template <> struct DTypeOf<bool> : DTypeConstant<DType::boolean> {};
template <> struct DTypeOf<std::int8_t> : DTypeConstant<DType::int8> {};
template <> struct DTypeOf<std::uint8_t> : DTypeConstant<DType::uint8> {};
template <> struct DTypeOf<std::int32_t> : DTypeConstant<DType::int32> {};
template <> struct DTypeOf<long> : DTypeConstant<sizeof(long) == 8 ? DType::int64 : DType::int32> {};
template <> struct DTypeOf<long long> : DTypeConstant<DType::int64> {};
template <> struct DTypeOf<float> : DTypeConstant<DType::float32> {};
template <> struct DTypeOf<double> : DTypeConstant<DType::float64> {};
template <> struct DTypeOf<std::complex<float>> : DTypeConstant<DType::complex64> {};
template <> struct DTypeOf<std::complex<double>> : DTypeConstant<DType::complex128> {};
// clang-format on

template <class T>
concept Element = requires { DTypeOf<std::remove_cv_t<T>>::value; };

template <Element T>
inline constexpr DType kDTypeOf = DTypeOf<std::remove_cv_t<T>>::value;

}  // namespace shoal
