#pragma once

// Any op of the catalogue, with operands that suit it in any of three layouts.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "shoal/op.hpp"

namespace survey {

using Index = std::int64_t;

enum class Order : std::uint8_t { row_major, column_major, interleaved };

struct Case {
  const shoal::Op* op;
  shoal::DType dtype;
  /// As for shoal::example_of().
  Index size;
};

/// "inverse float64 n=13".
std::string to_string(const Case& problem);

/// A few random items, which a batch repeats because making a gigabyte of them would take minutes.
struct Sample {
  Sample(shoal::Context& ctx, const Case& given, Index most_items, Index first_item = 0);

  /// The odd multiple of `count` whose operands come closest below `bytes`, or `count` itself.
  [[nodiscard]] Index count_for(Index bytes) const;

  Case problem;
  Index count;
  /// Of all operands, for one item.
  Index item_bytes;
  shoal::Options options;
  std::vector<shoal::Tensor> inputs;
};

/// A list, else a choice, else a number.
struct PlainOption {
  std::string name;
  shoal::Shape list = {};
  std::string choice = {};
  double number = 0;
};

struct Workload {
  /// `count` is a multiple of the sample's. The operands are cut from `memory`.
  Workload(shoal::Context& ctx, const Sample& sample, Index count, Order order,
           const shoal::View& memory);

  /// The operand that the op describes so: the inputs come first, and then the outputs.
  [[nodiscard]] const shoal::OperandSpec& spec(std::size_t operand) const;
  /// Those that are not at their defaults.
  [[nodiscard]] std::vector<PlainOption> changed_options() const;

  const shoal::Op& op;
  shoal::Options options;
  /// Of all operands.
  std::vector<shoal::View> operands;
  std::vector<shoal::ConstView> inputs;
  std::vector<shoal::View> outputs;
};

using Run = std::function<void()>;

/// The least time of one run, over several rounds that are each long enough for the clock.
double best_seconds(const Run& run, int rounds);

}  // namespace survey
