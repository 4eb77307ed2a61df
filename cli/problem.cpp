#include "cli/problem.hpp"

#include <fmt/format.h>

#include "shoal/catalogue.hpp"
#include "src/call.hpp"
#include "src/fail.hpp"

namespace shoal::cli {
namespace {

void check_usage(const RunOp& command) {
  const Op& op = *command.op;
  if (command.outputs.size() != op.outputs.size()) {
    fail(op.name, "{} takes {} -o, but got {}", op.name, op.outputs.size(), command.outputs.size());
  }
  if (op.accumulates_with && scalar_option(command.options, *op.accumulates_with) != 0.0 &&
      !command.accumulate) {
    fail(op.name, "--{} is not 0, so it needs --accumulate FILE, the old values that it scales",
         op.options[*op.accumulates_with].name);
  }
}

bool accepts(const Op& op, std::span<const Argument> arguments) {
  try {
    describe(op, arguments, default_options(op));
    return true;
  } catch (const InvalidArgument&) {
    return false;
  }
}

/// NumPy's solve and matmul also take a vector, so a refusal names the op that does here.
Geometry describe_or_advise(const RunOp& command, std::span<const Argument> arguments) {
  const Op& op = *command.op;
  try {
    return describe(op, arguments, command.options);
  } catch (const InvalidArgument& error) {
    for (const Op* other : catalogue()) {
      const bool is_vector_form = other->cpu.run == op.cpu.run &&
                                  other->inputs.back().axes.size() < op.inputs.back().axes.size();
      if (!is_vector_form || accepts(op, arguments) || !accepts(*other, arguments)) continue;
      throw InvalidArgument(fmt::format("{}; if {} holds vectors, use 'shoal {}'", error.what(),
                                        arguments.back().name, other->name));
    }
    throw;
  }
}

}  // namespace

std::vector<std::string> input_paths(const RunOp& command) {
  std::vector<std::string> paths = command.inputs;
  if (command.accumulate) paths.push_back(*command.accumulate);
  return paths;
}

Problem pose(const RunOp& command) {
  const Op& op = *command.op;
  check_usage(command);
  Problem problem;
  auto& [readers, types, geometry, outputs, files] = problem;
  for (const std::string& path : input_paths(command)) readers.emplace_back(path);
  types = choose_types(command, readers);

  std::vector<Argument> arguments;
  arguments.reserve(op.inputs.size());
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    arguments.push_back({command.inputs[i], types.computed, readers[i].header().shape});
  }
  geometry = describe_or_advise(command, arguments);
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    files.push_back({readers[i].header(), geometry.input_core_ranks[i]});
  }
  if (command.accumulate) {
    const npy::Header& old = readers.back().header();
    if (old.shape != geometry.output_shape(0)) {
      fail(op.name, "{} has shape {}, but must have the result's shape {}", *command.accumulate,
           to_string(old.shape), to_string(geometry.output_shape(0)));
    }
    files.push_back({old, geometry.output_cores[0].rank()});
  }
  for (int i = 0; i < std::ssize(op.outputs); ++i) {
    outputs.push_back({command.outputs[i], {types.written, geometry.output_shape(i)}});
  }
  if (command.status) {
    outputs.push_back({.path = *command.status,
                       .array = {npy::scalar_type_of(DType::int32), geometry.batch},
                       .may_replace_input = false});
  }
  for (const OutputSpec& output : outputs) {
    const npy::Header& header = output.array.header();
    static_cast<void>(output.array.file_bytes());  // Refuses a result too large to index.
    files.push_back({header, header.shape.rank() - geometry.batch.rank()});
  }
  return problem;
}

std::string terms_of(const Problem& problem) {
  std::vector<std::string> terms;
  terms.reserve(problem.readers.size());
  for (const npy::Reader& reader : problem.readers) {
    const npy::Header& header = reader.header();
    terms.push_back(fmt::format("{}: {} {}{}", reader.name(), to_string(header.type),
                                to_string(header.shape), header.fortran_order ? " Fortran" : ""));
  }
  return fmt::format("{}", fmt::join(terms, "; "));
}

}  // namespace shoal::cli
