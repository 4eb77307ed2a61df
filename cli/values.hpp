#pragma once

// The values of options. Each function throws InvalidArgument with the words that complete
// "must be ...".

#include <complex>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "shoal/convert.hpp"

namespace shoal::cli {

/// Decimal, whatever zeros lead it.
std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most);
std::uint64_t parse_seed(std::string_view text);
double parse_condition(std::string_view text);

/// As Python prints numbers: "2", "-1e-3", "2j", "1+2j" or "(1+2j)".
std::complex<double> parse_scalar(std::string_view text);

/// The same, or "nan", "inf" or "-inf". A whole number that is written as one stays exact.
Number parse_number(std::string_view text);

/// "100,3,3", or as Python prints a tuple.
Shape parse_shape(std::string_view text);
/// The same for numbers of either sign.
Shape parse_integers(std::string_view text);

/// Bytes, as in "256M", "1.5G" or "64KiB". The units are powers of 1024.
std::int64_t parse_size(std::string_view text);
/// Seconds, or a number and s, m or h.
double parse_duration(std::string_view text, bool may_be_zero);

/// "--transform-a" for "transform_a".
std::string flag_for(std::string_view option);

/// The position of `text` among `choices`.
std::size_t parse_choice(std::string_view text, std::span<const std::string_view> choices);

}  // namespace shoal::cli
