#include "cli/problem.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "cli/values.hpp"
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
    fail(op.name, "{} is not 0, so it needs --accumulate FILE, the old values that it scales",
         flag_for(op.options[*op.accumulates_with].name));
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
                                  other->inputs.size() == op.inputs.size() &&
                                  other->inputs.back().axes.size() < op.inputs.back().axes.size();
      if (!is_vector_form || accepts(op, arguments) || !accepts(*other, arguments)) continue;
      throw InvalidArgument(fmt::format("{}; if {} holds vectors, use 'shoal {}'", error.what(),
                                        arguments.back().name, other->name));
    }
    throw;
  }
}

std::string text_of(const npy::Header& header) {
  return fmt::format("{} {}{}", to_string(header.type), to_string(header.shape),
                     header.fortran_order ? " Fortran" : "");
}

}  // namespace

std::string time_text(const timespec& time) {
  return fmt::format("{:%F %T}.{:09} UTC", fmt::gmtime(time.tv_sec), time.tv_nsec);
}

std::vector<std::string> input_paths(const RunOp& command) {
  std::vector<std::string> paths = command.inputs;
  if (command.accumulate) paths.push_back(*command.accumulate);
  return paths;
}

Problem open_inputs(const RunOp& command) {
  check_usage(command);
  Problem problem;
  for (const std::string& path : input_paths(command)) problem.readers.emplace_back(path);
  problem.types = choose_types(command, problem.readers);
  return problem;
}

Problem pose(const RunOp& command) {
  const Op& op = *command.op;
  Problem problem = open_inputs(command);
  for (std::size_t i = 0; i < command.inputs.size(); ++i) {
    problem.arguments.push_back(
        {command.inputs[i], problem.types.inputs[i], problem.readers[i].header().shape});
  }
  const Geometry& geometry = problem.geometry = describe_or_advise(command, problem.arguments);
  if (const Shape& old = problem.readers.back().header().shape;
      command.accumulate && old != geometry.output_shape(0)) {
    fail(op.name, "{} has shape {}, but must have the result's shape {}", *command.accumulate,
         to_string(old), to_string(geometry.output_shape(0)));
  }
  std::vector<npy::Header> headers;
  headers.reserve(problem.readers.size());
  for (const npy::Reader& reader : problem.readers) headers.push_back(reader.header());
  for (int i = 0; i < std::ssize(op.outputs); ++i) {
    const npy::ScalarType type =
        type_to_write(command, problem.types, problem.arguments, i, geometry.output_dtypes[i]);
    problem.outputs.push_back(
        {command.outputs[i],
         {type, geometry.output_shape(i), keeps_fortran_order(op, geometry, i, headers)}});
  }
  if (command.status) {
    problem.outputs.push_back({*command.status,
                               {npy::scalar_type_of(DType::int32), geometry.batch},
                               OutputSpec::Role::status});
  }
  for (const OutputSpec& output : problem.outputs) {
    static_cast<void>(output.array.file_bytes());  // Refuses a result too large to index.
  }
  return problem;
}

std::string headers_of(std::span<const npy::Reader> readers) {
  std::vector<std::string> headers;
  headers.reserve(readers.size());
  for (const npy::Reader& reader : readers) {
    headers.push_back(fmt::format("{}: {}", reader.name(), text_of(reader.header())));
  }
  return fmt::format("{}", fmt::join(headers, "; "));
}

void add_input(Terms& terms, const std::string& name, const npy::Reader& reader) {
  terms[name] = text_of(reader.header());
  terms[name + "'s time of last change"] = time_text(reader.file().changed());
}

Terms terms_of(const RunOp& command, const Problem& problem) {
  const Op& op = *command.op;
  Terms terms{{"the command", std::string(op.name)}};
  for (std::size_t i = 0; i < problem.readers.size(); ++i) {
    const std::string name = i < command.inputs.size() ? fmt::format("input {}", op.inputs[i].name)
                                                       : "the file to accumulate";
    add_input(terms, name, problem.readers[i]);
  }
  for (int i = 0; i < std::ssize(op.options); ++i) {
    const OptionSpec& spec = op.options[i];
    if (command.options.values[i] == spec.default_value) continue;
    terms[flag_for(spec.name)] =
        option_text(spec, command.options.values[i]).substr(spec.name.size() + 1);
  }
  if (command.dtype) terms["--dtype"] = name_of(*command.dtype);
  if (command.status) terms["--status"] = "given";
  if (command.checks) terms["--check"] = "given";
  return terms;
}

}  // namespace shoal::cli
