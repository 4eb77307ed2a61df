#pragma once

#include <array>
#include <string_view>

#include "shoal/op.hpp"
#include "src/call.hpp"

namespace shoal {

inline constexpr std::array<std::string_view, 2> kSingularChoices{"working_precision", "exact"};

/// The options of inverse and solve.
inline constexpr std::array kSingularOptions{OptionSpec{
    "singular", "Which matrices are singular: exact means only those with a pivot of exactly zero",
    choice_value(Singular::working_precision), kSingularChoices}};

inline Singular singular_option(const Options& options) {
  return choice_option<Singular>(options, 0);
}

}  // namespace shoal
