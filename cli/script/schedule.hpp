#pragma once

// A job with every shape, dtype, distribution and lifetime worked out, before any data is read.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/script/script.hpp"
#include "shoal/distributed/distribution.hpp"
#include "src/npy/array_file.hpp"

namespace shoal::cli {

/// What every element of a value must lie in, or else the job is refused.
struct Bounds {
  double least;
  double end;
  std::string complaint;
};

/// A value that the job holds for a while. A name that is assigned again starts a new one.
struct Value {
  std::string name;
  int line = 0;
  DType dtype = DType::float64;
  Shape shape;
  bool fortran_order = false;
  /// For a job that is held whole. Unset for a file that nothing has used yet.
  std::optional<Distribution> distribution = std::nullopt;
  /// For an input: its place among the readers, or its value on the host.
  std::optional<std::size_t> reader = std::nullopt;
  std::optional<Tensor> constant = std::nullopt;
  /// The places among the job's outputs of the files that receive it.
  std::vector<std::size_t> saved_as = {};
  /// NumPy's integer type for the values, if `dtype` only stands for it.
  std::optional<npy::ScalarType> stands_for = std::nullopt;
  /// Whether they may lie outside that type, where NumPy's would have wrapped.
  bool may_exceed_type = false;
  std::optional<Bounds> bounds = std::nullopt;

  [[nodiscard]] npy::ScalarType type() const {
    return stands_for.value_or(npy::scalar_type_of(dtype));
  }
  /// As it would be saved.
  [[nodiscard]] npy::Header header() const { return {type(), shape, fortran_order}; }
  [[nodiscard]] bool goes_to_host() const { return !saved_as.empty() || bounds; }
  /// Sizes are doubles, which cannot overflow.
  [[nodiscard]] double bytes_of(const Shape& part) const {
    return static_cast<double>(part.count()) * static_cast<double>(size_of(dtype));
  }
  [[nodiscard]] Box part(int rank) const;
};

/// One call. Its lists are of values, in the order in which they are dealt with.
struct Action {
  int line = 0;
  const Op* op = nullptr;
  Options options;
  std::vector<std::size_t> inputs;
  /// The old values of the first output. Nothing reads them afterwards.
  std::optional<std::size_t> overwrites = std::nullopt;
  std::vector<std::size_t> loads = {};
  /// The outputs, then the status of an op that has one.
  std::vector<std::size_t> results = {};
  std::vector<std::size_t> frees = {};
};

struct Schedule {
  std::vector<npy::Reader> readers;
  std::vector<Value> values;
  std::vector<Action> actions;
  /// The value of each of the job's outputs.
  std::vector<std::size_t> outputs;

  [[nodiscard]] std::vector<Argument> arguments_of(const Action& action) const;
};

/// Opens the inputs, and makes every check that the steps would. Not collective.
Schedule plan_schedule(const Script& script, int ranks);

}  // namespace shoal::cli
