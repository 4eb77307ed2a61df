#pragma once

// All that the program prints goes through here.

#include <string>
#include <string_view>

#include "shoal/distributed/communicator.hpp"

namespace shoal::cli {

/// Escapes control characters and invalid UTF-8, so that a file's name or contents can neither
/// drive a terminal nor break a line.
std::string printable(std::string_view text);

/// Prints rank 0's text to standard output. Collective, so that all ranks learn of a failure.
void print(const Communicator& comm, std::string_view text);

/// One line on this rank's standard error: an error, or word of how a run is going.
void print_note(std::string_view message);

}  // namespace shoal::cli
