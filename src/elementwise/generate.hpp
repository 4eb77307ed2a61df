#pragma once

// fill, arange and linspace for any part of a tensor, so that ranks and chunks can share one.

#include <cstdint>
#include <string>
#include <string_view>

#include "shoal/convert.hpp"

namespace shoal {

/// Gives each element a value from its row-major position in the whole tensor.
struct Rule {
  enum class Kind : std::uint8_t { fill, arange, linspace };

  Kind kind = Kind::fill;
  /// The value, or the start.
  Number first = 0;
  /// The step of arange, or the stop of linspace.
  Number second = 0;
  bool endpoint = true;

  [[nodiscard]] std::string_view name() const;
};

/// Values that differ, differ in text.
std::string to_string(const Number& number);
std::string to_string(const Rule& rule);

/// The length of NumPy's arange.
std::int64_t arange_count(DType dtype, const Number& start, const Number& stop, const Number& step);

/// Throws unless a tensor of this dtype and shape can hold all of the rule's values.
void check_rule(const Rule& rule, DType dtype, const Shape& whole);

/// Writes the part of a tensor of shape `whole` that starts at the coordinates `origin`.
void generate(Context& ctx, const Rule& rule, const View& part, const Shape& whole,
              const Shape& origin);
/// For all of a tensor.
void generate(Context& ctx, const Rule& rule, const View& out);

}  // namespace shoal
