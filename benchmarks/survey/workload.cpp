#include "benchmarks/survey/workload.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>

#include "cli/trial.hpp"
#include "src/scalar.hpp"

namespace survey {
namespace {

using shoal::Layout;
using shoal::Shape;

/// The dtype and shape of every operand, inputs first.
std::vector<shoal::Argument> operands_of(const Case& problem, Index count) {
  const shoal::Example example = shoal::example_of(*problem.op, count, problem.size);
  std::vector operands = shoal::cli::example_arguments({problem.op, problem.dtype}, example);
  const shoal::Geometry geometry = shoal::describe(*problem.op, operands, example.options);
  for (int i = 0; i < geometry.output_dtypes.size(); ++i) {
    operands.push_back({"", geometry.output_dtypes[i], geometry.output_shape(i)});
  }
  return operands;
}

Index bytes_of(const shoal::Argument& operand) {
  return operand.shape.count() * static_cast<Index>(size_of(operand.dtype));
}

Index bytes_of(const Case& problem, Index count) {
  Index bytes = 0;
  for (const shoal::Argument& operand : operands_of(problem, count)) bytes += bytes_of(operand);
  return bytes;
}

Layout layout_of(const Shape& shape, Order order, bool is_matrix) {
  if (order == Order::interleaved) return Layout::column_major(shape);
  shoal::Strides strides = Layout(shape).strides();
  if (order == Order::column_major && is_matrix) {
    strides[shape.rank() - 2] = 1;
    strides[shape.rank() - 1] = shape[shape.rank() - 2];
  }
  return {shape, strides};
}

/// Fills `whole` with copies of `part`, end to end along the first axis.
void repeat_into(shoal::Context& ctx, const shoal::ConstView& part, const shoal::View& whole) {
  const shoal::Tensor alike(ctx, part.dtype(), Layout::packed_like(part.shape(), whole.strides()));
  shoal::copy(ctx, part, alike);
  const Shape shape = Shape{whole.count() / part.count()}.append(part.shape());
  shoal::copy(ctx, alike.const_view().broadcast_to(shape), whole.reshape(shape));
}

}  // namespace

std::string to_string(const Case& problem) {
  return fmt::format("{} {} n={}", problem.op->name, name_of(problem.dtype), problem.size);
}

Sample::Sample(shoal::Context& ctx, const Case& given, Index most_items, Index first_item)
    : problem(given), item_bytes(bytes_of(given, 2) - bytes_of(given, 1)) {
  // Enough items that the processor cannot learn their pivots. An odd number keeps the streams of
  // an interleaved batch out of each other's cache sets.
  constexpr Index kBytes = 128 << 10;
  count = std::min(kBytes / item_bytes | 1, most_items);
  const shoal::cli::TrialSpec spec{problem.op, problem.dtype};
  const shoal::Example example = shoal::example_of(*problem.op, count, problem.size);
  options = example.options;
  const std::vector<Index> first_rows(example.inputs.size(), first_item);
  inputs = shoal::cli::random_inputs(ctx, spec, example_arguments(spec, example), first_rows);
}

Index Sample::count_for(Index bytes) const {
  return count * (std::max<Index>(bytes / (count * item_bytes) - 1, 0) | 1);
}

Workload::Workload(shoal::Context& ctx, const Sample& sample, Index count, Order order,
                   const shoal::View& memory)
    : op(*sample.problem.op), options(sample.options) {
  Index used = 0;
  for (const shoal::Argument& operand : operands_of(sample.problem, count)) {
    const std::size_t position = operands.size();
    const shoal::View& view =
        operands.emplace_back(static_cast<std::byte*>(memory.data()) + used, operand.dtype,
                              layout_of(operand.shape, order, spec(position).axes.size() == 2));
    used += shoal::round_up(bytes_of(operand), shoal::kCacheLine);
    if (used > memory.count()) throw std::length_error(to_string(sample.problem) + " is too large");
    if (position < op.inputs.size()) {
      repeat_into(ctx, sample.inputs[position], view);
      inputs.emplace_back(view);
    } else {
      outputs.push_back(view);
    }
  }
}

const shoal::OperandSpec& Workload::spec(std::size_t operand) const {
  return operand < op.inputs.size() ? op.inputs[operand] : op.outputs[operand - op.inputs.size()];
}

std::vector<PlainOption> Workload::changed_options() const {
  std::vector<PlainOption> changed;
  for (int i = 0; i < options.values.size(); ++i) {
    const shoal::OptionSpec& spec = op.options[i];
    const shoal::OptionValue& value = options.values[i];
    if (value == spec.default_value) continue;
    PlainOption& option = changed.emplace_back(PlainOption{std::string(spec.name)});
    if (const auto* const list = std::get_if<Shape>(&value)) {
      option.list = *list;
    } else if (const auto* const integer = std::get_if<Index>(&value)) {
      option.number = static_cast<double>(*integer);
      if (!spec.choices.empty()) option.choice = spec.choices[*integer];
    } else {
      option.number = std::get<std::complex<double>>(value).real();
    }
  }
  return changed;
}

double best_seconds(const Run& run, int rounds) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kLeast{100};
  double best = HUGE_VAL;
  for (Index calls = 1; rounds > 0;) {
    const Clock::time_point start = Clock::now();
    for (Index call = 0; call < calls; ++call) run();
    const std::chrono::duration<double> time = Clock::now() - start;
    if (time < kLeast) {
      calls *= 2;
    } else {
      best = std::min(best, time.count() / static_cast<double>(calls));
      --rounds;
    }
  }
  return best;
}

}  // namespace survey
