#pragma once

// A reader may refuse its input with InvalidArgument. Any other exception is a finding, and so is
// an accepted input that breaks a rule which the rest of the program relies on.

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "shoal/error.hpp"

namespace shoal::fuzz {

/// Each target defines this.
void try_input(std::string_view input);

inline void require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

}  // namespace shoal::fuzz

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers): once in each program
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  shoal::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
