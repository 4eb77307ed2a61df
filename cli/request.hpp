#pragma once

// What the command line asks for, as plain data.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "shoal/op.hpp"
#include "src/elementwise/generate.hpp"

namespace shoal::cli {

struct PrintText {
  std::string text;
};

/// The options of the commands that write files.
struct Streaming {
  /// Per rank, in bytes.
  std::optional<std::int64_t> memory;
  double checkpoint_seconds = 30;
  bool resumes = false;
  bool is_quiet = false;
  bool wants_json = false;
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
  bool checks = false;
  Streaming streaming;
  /// For blocks of mixed sizes: the file with the n of each.
  std::optional<std::string> sizes;
  bool has_column_major_blocks = false;
};

struct RunScript {
  std::string path;
  bool is_dry = false;
  /// For a dry run.
  std::optional<int> planned_ranks;
  Streaming streaming;
};

struct Generate {
  Shape shape;
  DType dtype = DType::float64;
  std::optional<double> condition;
  std::uint64_t seed = 0;
  std::string output;
  Streaming streaming;
};

/// fill, arange or linspace.
struct WriteRule {
  Rule rule;
  /// One of these two is given. Only arange has such a stop.
  std::optional<Shape> shape = std::nullopt;
  std::optional<Number> stop = std::nullopt;
  std::optional<DType> dtype = std::nullopt;
  std::string output = {};
  Streaming streaming = {};
};

struct Bench {
  const Op* op = nullptr;
  std::int64_t size = 8;
  std::optional<std::int64_t> count;
  std::optional<DType> dtype;
  double condition = 100;
  std::uint64_t seed = 0;
  int repeats = 5;
};

struct Selftest {
  std::int64_t largest = INT64_MAX;
};

struct Info {};

/// The options that every command takes.
struct Resources {
  /// Chosen by the program, unless given.
  std::optional<DeviceKind> device;
  std::optional<int> threads;
  std::optional<InstructionSet> instruction_set;
  Algorithm algorithm = Algorithm::automatic;
  double timeout_seconds = 1800;
  /// Whether to ignore the launcher.
  bool is_alone = false;
};

struct Request {
  std::variant<PrintText, RunOp, RunScript, Generate, WriteRule, Bench, Selftest, Info> command;
  Resources resources;
};

/// `arguments` are those after the program's name. Throws InvalidArgument for bad usage.
Request parse_arguments(std::span<const std::string> arguments);

}  // namespace shoal::cli
