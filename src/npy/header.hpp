#pragma once

// The start of a .npy file: a magic string, a version, a length, and a Python dictionary.

#include <cstdint>
#include <string>
#include <string_view>

#include "shoal/layout.hpp"
#include "src/npy/scalar_type.hpp"

namespace shoal::npy {

struct Header {
  ScalarType type;
  Shape shape;
  bool fortran_order = false;
  /// Whether the byte order is not this machine's.
  bool swapped = false;
  /// Of the first element, in bytes.
  std::int64_t data_offset = 0;

  /// The file's order of elements, for all of its shape or for a box of it.
  [[nodiscard]] Layout layout(const Shape& extents) const {
    return fortran_order ? Layout::column_major(extents) : Layout(extents);
  }
  [[nodiscard]] std::int64_t data_bytes() const { return shape.count() * type.bytes; }
};

/// No header that holds numbers comes near this.
inline constexpr std::int64_t kMaxHeaderBytes = std::int64_t{1} << 17;

/// Reads versions 1 to 3 from the first kMaxHeaderBytes of a file, or all of a shorter one. Throws
/// InvalidArgument, naming the file and the cause, unless the file holds all of an array of
/// numbers.
Header parse_header(std::string_view name, std::string_view start, std::int64_t file_bytes);

/// A version 1 header for data in this machine's byte order.
std::string format_header(ScalarType type, const Shape& shape, bool fortran_order);

}  // namespace shoal::npy
