#pragma once

// The values of options. Each function throws InvalidArgument with the words that complete
// "must be ...".

#include <complex>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "shoal/layout.hpp"

namespace shoal::cli {

/// Decimal, whatever zeros lead it.
std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most);
std::uint64_t parse_seed(std::string_view text);
double parse_condition(std::string_view text);

/// As Python prints numbers: "2", "-1e-3", "2j", "1+2j" or "(1+2j)".
std::complex<double> parse_scalar(std::string_view text);

/// "100,3,3", or as Python prints a tuple.
Shape parse_shape(std::string_view text);

/// The position of `text` among `choices`.
std::size_t parse_choice(std::string_view text, std::span<const std::string_view> choices);

}  // namespace shoal::cli
