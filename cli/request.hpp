#pragma once

// What the command line asks for, as plain data.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "shoal/op.hpp"

namespace shoal::cli {

struct PrintText {
  std::string text;
};

struct RunOp {
  const Op* op = nullptr;
  Options options;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::optional<std::string> status;
  /// The old values of the output, for an op that accumulates.
  std::optional<std::string> accumulate;
  std::optional<DType> dtype;
};

struct Generate {
  Shape shape;
  DType dtype = DType::float64;
  std::optional<double> condition;
  std::uint64_t seed = 0;
  std::string output;
};

struct Bench {
  const Op* op = nullptr;
  std::int64_t size = 8;
  std::optional<std::int64_t> count;
  DType dtype = DType::float64;
  double condition = 100;
  std::uint64_t seed = 0;
  int repeats = 5;
};

struct Info {};

/// The options that every command takes.
struct Resources {
  /// Chosen by the program, unless given.
  std::optional<DeviceKind> device;
  std::optional<int> threads;
  std::optional<InstructionSet> instruction_set;
};

struct Request {
  std::variant<PrintText, RunOp, Generate, Bench, Info> command;
  Resources resources;
};

/// `arguments` are those after the program's name. Throws InvalidArgument for bad usage.
Request parse_arguments(std::span<const std::string> arguments);

}  // namespace shoal::cli
