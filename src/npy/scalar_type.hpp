#pragma once

// The number types that a .npy file can hold, of which DType has only those that ops work in.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "shoal/view.hpp"

namespace shoal::npy {

/// The values are NumPy's letters.
enum class Kind : char {
  boolean = 'b',
  signed_integer = 'i',
  unsigned_integer = 'u',
  real = 'f',
  complex = 'c',
};

struct ScalarType {
  Kind kind = Kind::real;
  int bytes = 8;

  [[nodiscard]] bool is_floating() const { return kind == Kind::real || kind == Kind::complex; }
  friend bool operator==(ScalarType, ScalarType) = default;
};

ScalarType scalar_type_of(DType dtype);

/// From a code such as "f8". Nothing if it is not a number type of at most 64 bits a part.
std::optional<ScalarType> parse_scalar_type(std::string_view code);

/// "bool", "uint16", "complex64".
std::string to_string(ScalarType type);

/// The smallest type that holds both, as numpy.promote_types gives it.
ScalarType promote(ScalarType a, ScalarType b);

/// Reverses the bytes of each number, taking a complex value as two.
void swap_bytes(ScalarType type, std::span<std::byte> elements);

/// Converts `to.count()` elements, in memory order, to a packed view whose dtype is floating if
/// they are, and complex if they are. False if a value is outside its range.
[[nodiscard]] bool convert(ScalarType type, const std::byte* elements, const View& to);

/// Stores whole numbers as a boolean or integer type. False if one does not fit. `elements` may be
/// where `values` start.
[[nodiscard]] bool store_integers(std::span<const double> values, ScalarType type,
                                  std::byte* elements);

/// The same for packed integers and a type that is no wider, which takes their low bits.
void wrap_integers(const ConstView& values, ScalarType type, std::byte* elements);

}  // namespace shoal::npy
