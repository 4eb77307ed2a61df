#include "src/npy/scalar_type.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal::npy {
namespace {

struct Boolean {
  std::uint8_t byte;
};

/// IEEE binary16: a sign, 5 bits of exponent and 10 of fraction.
struct Half {
  std::uint16_t bits;
};

template <class Number>
Number value_of(Number number) {
  return number;
}

float value_of(Boolean boolean) { return boolean.byte != 0 ? 1 : 0; }

float value_of(Half half) {
  const int exponent = (half.bits >> 10) & 31;
  const int fraction = half.bits & 1023;
  float magnitude = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                  : static_cast<float>(1024 + fraction) * 0x1p-25F *
                                        static_cast<float>(1U << exponent);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (half.bits >> 15) != 0 ? -magnitude : magnitude;
}

/// Calls `function` with a value of the integer type that `type` stands for.
template <class Function>
auto with_integer_type(ScalarType type, const Function& function) {
  const bool is_signed = type.kind == Kind::signed_integer;
  if (type.bytes == 1) return is_signed ? function(std::int8_t{}) : function(std::uint8_t{});
  if (type.bytes == 2) return is_signed ? function(std::int16_t{}) : function(std::uint16_t{});
  if (type.bytes == 4) return is_signed ? function(std::int32_t{}) : function(std::uint32_t{});
  return is_signed ? function(std::int64_t{}) : function(std::uint64_t{});
}

int part_bytes(ScalarType type) { return type.kind == Kind::complex ? type.bytes / 2 : type.bytes; }

/// Writes `count` real numbers, each followed by a zero if `adds_imaginary`. False if one
/// overflows.
template <class To>
bool convert_parts(ScalarType type, const std::byte* parts, Index count, To* to,
                   bool adds_imaginary) {
  Index overflows = 0;
  const auto convert_from = [&](auto from) {
    const Index step = adds_imaginary ? 2 : 1;
    for (Index i = 0; i < count; ++i) {
      std::memcpy(&from, parts + i * static_cast<Index>(sizeof from), sizeof from);
      to[i * step] = static_cast<To>(value_of(from));
      if (adds_imaginary) to[i * step + 1] = 0;
      if constexpr (std::is_same_v<decltype(from), double> && std::is_same_v<To, float>) {
        overflows += std::isinf(to[i * step]) != std::isinf(from) ? 1 : 0;
      }
    }
  };
  if (type.kind == Kind::boolean) {
    convert_from(Boolean{});
  } else if (!type.is_floating()) {
    with_integer_type(type, convert_from);
  } else if (part_bytes(type) == 2) {
    convert_from(Half{});
  } else if (part_bytes(type) == 4) {
    convert_from(float{});
  } else {
    convert_from(double{});
  }
  return overflows == 0;
}

/// Going through local arrays lets the loop vectorise, even when it narrows in place.
template <class From, class To>
bool convert_blocks(const std::byte* elements, Index count, std::byte* converted) {
  constexpr Index kBlock = 256;
  std::array<From, kBlock> from{};
  std::array<To, kBlock> to{};
  std::uint8_t misfits = 0;
  for (Index first = 0; first < count; first += kBlock) {
    const auto length = static_cast<std::size_t>(std::min(kBlock, count - first));
    std::memcpy(from.data(), elements + first * sizeof(From), length * sizeof(From));
    for (Index i = 0; i < kBlock; ++i) {
      misfits |= std::in_range<To>(from[i]) ? 0 : 1;
      to[i] = static_cast<To>(from[i]);  // NOLINT(bugprone-signed-char-misuse): they are numbers
    }
    std::memcpy(converted + first * sizeof(To), to.data(), length * sizeof(To));
  }
  return misfits == 0;
}

/// Converts booleans or integers to such. False if one is outside the range of `to`.
bool convert_whole(ScalarType from, const std::byte* elements, Index count, ScalarType to,
                   std::byte* converted) {
  return with_integer_type(from, [&]<class From>(From) {
    return with_integer_type(
        to, [&]<class To>(To) { return convert_blocks<From, To>(elements, count, converted); });
  });
}

/// The bytes of the smallest real type that NumPy considers to hold a part of `type`.
int real_bytes(ScalarType type) {
  return type.is_floating() ? part_bytes(type) : std::min(2 * type.bytes, 8);
}

}  // namespace

ScalarType scalar_type_of(DType dtype) {
  // NumPy's letters are the initials of its names.
  return {static_cast<Kind>(name_of(dtype).front()), static_cast<int>(size_of(dtype))};
}

std::optional<ScalarType> parse_scalar_type(std::string_view code) {
  constexpr std::array<std::string_view, 14> kCodes{"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                    "u4", "u8", "f2", "f4", "f8", "c8", "c16"};
  if (std::ranges::find(kCodes, code) == kCodes.end()) return std::nullopt;
  return ScalarType{static_cast<Kind>(code.front()), std::stoi(std::string(code.substr(1)))};
}

std::string to_string(ScalarType type) {
  if (type.kind == Kind::boolean) return "bool";
  const char* const integer = type.kind == Kind::signed_integer ? "int" : "uint";
  const char* const floating = type.kind == Kind::real ? "float" : "complex";
  return fmt::format("{}{}", type.is_floating() ? floating : integer, 8 * type.bytes);
}

ScalarType promote(ScalarType a, ScalarType b) {
  if (a.kind == Kind::boolean) return b;
  if (b.kind == Kind::boolean) return a;
  if (a.kind == b.kind) return {a.kind, std::max(a.bytes, b.bytes)};
  if (a.is_floating() || b.is_floating()) {
    const int bytes = std::max(real_bytes(a), real_bytes(b));
    const bool complex = a.kind == Kind::complex || b.kind == Kind::complex;
    return complex ? ScalarType{Kind::complex, 2 * bytes} : ScalarType{Kind::real, bytes};
  }
  if (a.kind == Kind::unsigned_integer) std::swap(a, b);
  const int bytes = std::max(a.bytes, 2 * b.bytes);
  return bytes > 8 ? ScalarType{Kind::real, 8} : ScalarType{Kind::signed_integer, bytes};
}

void swap_bytes(ScalarType type, std::span<std::byte> elements) {
  with_integer_type({Kind::unsigned_integer, part_bytes(type)}, [&](auto word) {
    for (std::size_t i = 0; i < elements.size(); i += sizeof word) {
      std::memcpy(&word, &elements[i], sizeof word);
      word = static_cast<decltype(word)>(__builtin_bswap64(static_cast<std::uint64_t>(word)) >>
                                         (64 - 8 * sizeof word));
      std::memcpy(&elements[i], &word, sizeof word);
    }
  });
}

bool convert(ScalarType type, const std::byte* elements, const View& to) {
  const bool from_complex = type.kind == Kind::complex;
  if ((type.is_floating() && !is_floating(to.dtype())) ||
      (from_complex && !is_complex(to.dtype()))) {
    fail("npy", "{} cannot be converted to {}", to_string(type), name_of(to.dtype()));
  }
  if (!is_floating(to.dtype())) {
    const std::span converted(static_cast<std::byte*>(to.data()), to.count());
    return convert_whole(type, elements, to.count(), scalar_type_of(to.dtype()),
                         converted.data()) &&
           (to.dtype() != DType::boolean ||
            std::ranges::all_of(converted, [](std::byte byte) { return byte <= std::byte{1}; }));
  }
  return with_floating_type(to.dtype(), [&]<class T>(T) {
    return convert_parts(type, elements, to.count() * (from_complex ? 2 : 1),
                         static_cast<Real<T>*>(to.data()), kIsComplex<T> && !from_complex);
  });
}

bool store_integers(std::span<const double> values, ScalarType type, std::byte* elements) {
  if (type.kind == Kind::boolean) {
    std::ranges::transform(values, elements, [](double value) { return std::byte{value != 0}; });
    return true;
  }
  return with_integer_type(type, [&]<class Integer>(Integer integer) {
    using Limits = std::numeric_limits<Integer>;
    const double end = std::ldexp(1.0, Limits::digits);
    for (const double value : values) {
      if (value < static_cast<double>(Limits::min()) || value >= end) return false;
      integer = static_cast<Integer>(value);
      std::memcpy(elements, &integer, sizeof integer);
      elements += sizeof integer;
    }
    return true;
  });
}

void wrap_integers(const ConstView& values, ScalarType type, std::byte* elements) {
  convert_whole(scalar_type_of(values.dtype()), static_cast<const std::byte*>(values.data()),
                values.count(), type, elements);
}

}  // namespace shoal::npy
