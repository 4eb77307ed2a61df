#pragma once

#include <string>
#include <vector>

#include "cli/chunks.hpp"
#include "cli/number_types.hpp"
#include "cli/output_files.hpp"
#include "cli/request.hpp"

namespace shoal::cli {

/// What follows from the command and its inputs' headers.
struct Problem {
  /// The op's inputs, then the old values of its output, if any.
  std::vector<npy::Reader> readers;
  NumberTypes types;
  Geometry geometry;
  /// The op's outputs, then the status, if it is asked for.
  std::vector<OutputSpec> outputs;
  /// The readers, then the outputs.
  std::vector<BatchedFile> files;
};

/// The files of Problem::readers.
std::vector<std::string> input_paths(const RunOp& command);

/// Opens the inputs, and checks that they fit the op and each other. Not collective.
Problem pose(const RunOp& command);

/// What the ranks must agree on: those on different nodes may find different files under one name.
std::string terms_of(const Problem& problem);

}  // namespace shoal::cli
