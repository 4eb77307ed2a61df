#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/chunks.hpp"
#include "cli/number_types.hpp"
#include "cli/output_files.hpp"
#include "cli/record.hpp"
#include "cli/request.hpp"
#include "shoal/split.hpp"

namespace shoal::cli {

/// What follows from the command and its inputs' headers.
struct Problem {
  /// The op's inputs, then the old values of its output, if any.
  std::vector<npy::Reader> readers;
  NumberTypes types;
  std::vector<Argument> arguments;
  Geometry geometry;
  /// The op's outputs, then the status, if it is asked for.
  std::vector<OutputSpec> outputs;
  /// Its operands are the readers, the op's outputs, and the status of an op that has one.
  Workload workload;
  /// The extents of the workload's axes in the whole call, by which matrices are numbered.
  Shape numbering;
  /// Whether any element would be written, or any matrix could fail.
  bool has_work = false;

  [[nodiscard]] const Operand& output(std::size_t i) const {
    return workload.operands[readers.size() + i];
  }
};

/// The files of Problem::readers.
std::vector<std::string> input_paths(const RunOp& command);

/// Only the readers and the types.
Problem open_inputs(const RunOp& command);

/// Opens the inputs, and checks that they fit the op and each other. Not collective.
Problem pose(const RunOp& command);

/// What the ranks must agree on: those on different nodes may find different files under one name.
std::string headers_of(std::span<const npy::Reader> readers);

std::string time_text(const timespec& time);

/// Adds what tells whether an input is still the same.
void add_input(Terms& terms, const std::string& name, const npy::Reader& reader);

/// What a resumed run must share with the stopped one.
Terms terms_of(const RunOp& command, const Problem& problem);

}  // namespace shoal::cli
