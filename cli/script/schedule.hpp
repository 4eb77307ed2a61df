#pragma once

// A job with every shape, dtype, distribution and lifetime worked out, before any data is read.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/script/script.hpp"
#include "shoal/distributed/distribution.hpp"
#include "shoal/op_call.hpp"
#include "src/npy/array_file.hpp"

namespace shoal::cli {

/// A value that the job holds for a while. A name that is assigned again starts a new one.
struct Slot {
  std::string name;
  VariableId id;
  int line = 0;
  DType dtype = DType::float64;
  Shape shape;
  /// Unset for a file that nothing has used yet.
  std::optional<Distribution> distribution = std::nullopt;
  /// For an input: its place among the readers, or its value on the host.
  std::optional<std::size_t> reader = std::nullopt;
  std::optional<Tensor> constant = std::nullopt;
  /// The places among the job's outputs of the files that receive it.
  std::vector<std::size_t> saved_as = {};
  /// NumPy's integer type for the values, if `dtype` only stands for it.
  std::optional<npy::ScalarType> stands_for = std::nullopt;
  bool is_input_of_a_step = false;

  [[nodiscard]] npy::ScalarType type() const {
    return stands_for.value_or(npy::scalar_type_of(dtype));
  }

  /// On the rank that holds the most.
  [[nodiscard]] std::int64_t share_bytes() const;
};

/// Its lists are of slots, in the order in which they are dealt with.
struct Action {
  int line = 0;
  std::vector<std::size_t> loads = {};
  /// It has no op if a file is only copied.
  CallPrototype call = {};
  /// The slot whose memory, with its old values, becomes the first output's.
  std::optional<std::size_t> overwrites = std::nullopt;
  std::vector<std::size_t> outputs = {};
  std::optional<std::size_t> status = std::nullopt;
  std::vector<std::size_t> saves = {};
  std::vector<std::size_t> frees = {};
};

struct Schedule {
  std::vector<npy::Reader> readers;
  std::vector<Slot> slots;
  std::vector<Action> actions;
  /// The slot of each of the job's outputs.
  std::vector<std::size_t> results;
};

/// Opens the inputs, and makes every check that the steps would. Not collective.
Schedule plan_schedule(const Script& script, int ranks);

/// A table of the steps, with the memory that a rank holds at each.
std::string describe_schedule(const Schedule& schedule, int ranks);

}  // namespace shoal::cli
