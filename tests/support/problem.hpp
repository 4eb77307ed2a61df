#pragma once

#include <gtest/gtest.h>

#include <array>
#include <optional>
#include <ostream>
#include <vector>

#include "shoal/shoal.hpp"
#include "tests/support/array.hpp"
#include "tests/support/operand.hpp"

namespace shoal::test {

/// A call of an op, by value.
struct Problem {
  const Op* op;
  std::vector<Array> inputs;
  Singular singular = Singular::working_precision;
  MatmulOptions product = {};
  /// What the output holds before the call.
  std::optional<Array> old_output = std::nullopt;
};

/// Where a problem's operands go.
struct Placement {
  /// One for each input, then the output's. The last one given serves the rest.
  std::vector<Arrangement> arrangements = {Arrangement::row_major};
  /// Whether the output is the input that the op allows it to be.
  bool in_place = false;
  Fence fence = Fence::after;
};

std::ostream& operator<<(std::ostream& out, const Problem& problem);
std::ostream& operator<<(std::ostream& out, const Placement& placement);

using Statuses = std::vector<int>;

struct Outcome {
  Array output;
  /// All ok for an op that reports none.
  Statuses statuses;
};

/// A problem in fenced memory, ready to be run any number of times.
class StagedCall {
 public:
  StagedCall(Context& ctx, DType dtype, const Problem& problem, const Placement& placement = {});

  [[nodiscard]] std::size_t workspace_size() const;
  void run();
  /// Throws NumericalError if a matrix fails.
  void run_without_status();

  /// Also fails the test if an input, or a gap in an output, has changed.
  [[nodiscard]] Outcome outcome() const;

 private:
  Context* ctx_;
  const Op* op_;
  Options options_;
  Shape output_shape_;
  std::vector<Operand> operands_;  // The inputs, then the output unless it is one of them.
  std::size_t output_ = 0;
  std::optional<Operand> status_;
  std::vector<ConstView> inputs_;
};

Outcome run(Context& ctx, DType dtype, const Problem& problem, const Placement& placement = {});

/// Whether the statuses are as `expected` (all ok if empty), failed matrices are all NaN, and the
/// others pass the op's oracle.
testing::AssertionResult is_right(const Problem& problem, const Outcome& outcome, DType dtype,
                                  const Statuses& expected = {});

/// Any NaN equals any other.
testing::AssertionResult same_bits(const Array& actual, const Array& expected);

/// Whether each element is within `relative` of its own expected magnitude.
testing::AssertionResult is_near(const Array& actual, const Array& expected, double relative = 0);

}  // namespace shoal::test
