#include "tests/support/problem.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>

#include "tests/support/oracle.hpp"

namespace shoal::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

Options options_of(const Problem& problem) {
  const MatmulOptions& product = problem.product;
  if (problem.op == &matmul_op()) return to_options(product);
  if (problem.op == &matvec_op()) {
    return to_options(MatvecOptions{product.alpha, product.beta, product.transform_a});
  }
  return to_options(InverseOptions{.singular = problem.singular});
}

int core_rank(const OperandSpec& spec) { return static_cast<int>(spec.axes.size()); }

/// The oracle's measure for one matrix, and the limit that it must stay under.
struct Score {
  double ratio;
  double limit;
};

Score score(const Problem& problem, const std::vector<Array>& inputs, const Array& old_output,
            const Array& output, DType dtype) {
  if (problem.op == &inverse_op()) return {inverse_ratio(inputs[0], output, dtype), kRatioLimit};
  if (problem.op->reports_status) {
    return {solve_ratio(inputs[0], inputs[1], output, dtype), kRatioLimit};
  }
  return {product_ratio(inputs[0], inputs[1], old_output, output, problem.product, dtype), 1};
}

AssertionResult all_match(const Array& actual, const Array& expected,
                          const std::function<bool(Scalar, Scalar)>& match) {
  if (actual.shape() != expected.shape()) {
    return AssertionFailure() << "the shape is " << to_string(actual.shape()) << ", not "
                              << to_string(expected.shape());
  }
  const auto [got, wanted] = std::ranges::mismatch(actual.values(), expected.values(), match);
  if (got == actual.values().end()) return AssertionSuccess();
  const Index at = got - actual.values().begin();
  const Index row = at / actual.columns();
  return AssertionFailure() << "element (" << row % actual.rows() << ", " << at % actual.columns()
                            << ") of matrix " << row / actual.rows() << " is " << *got << ", not "
                            << *wanted;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Problem& problem) {
  out << problem.op->name << " of";
  for (const Array& input : problem.inputs) out << ' ' << to_string(input.shape());
  if (problem.op->reports_status)
    return out << (problem.singular == Singular::exact ? " exact" : "");
  return out << ", alpha " << problem.product.alpha << ", beta " << problem.product.beta
             << ", transforms " << static_cast<int>(problem.product.transform_a) << " and "
             << static_cast<int>(problem.product.transform_b);
}

std::ostream& operator<<(std::ostream& out, const Placement& placement) {
  for (const Arrangement arrangement : placement.arrangements) out << ' ' << arrangement;
  return out << (placement.in_place ? ", in place" : "");
}

StagedCall::StagedCall(Context& ctx, DType dtype, const Problem& problem,
                       const Placement& placement)
    : ctx_(&ctx), op_(problem.op), options_(options_of(problem)) {
  const auto add_operand = [&](const Shape& shape, const OperandSpec& spec, Operand::Role role) {
    const std::size_t place = std::min(operands_.size(), placement.arrangements.size() - 1);
    const Shape own = shape.axes(0, shape.rank() - 2 + core_rank(spec));
    operands_.emplace_back(ctx, dtype, arrange(placement.arrangements[place], own, core_rank(spec)),
                           role, placement.fence);
  };
  const OperandSpec& output = op_->outputs[0];
  output_ = placement.in_place ? static_cast<std::size_t>(output.in_place_of.value_or(0))
                               : problem.inputs.size();
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    add_operand(problem.inputs[i].shape(), op_->inputs[i],
                i == output_ ? Operand::Role::output : Operand::Role::input);
    operands_.back().store(problem.inputs[i].values());
    inputs_.emplace_back(operands_.back().view());
  }

  const Geometry geometry = describe(*op_, inputs_, options_);
  output_shape_ = geometry.output_shape(0);
  if (core_rank(output) == 1) output_shape_.push_back(1);
  if (!placement.in_place) add_operand(output_shape_, output, Operand::Role::output);
  if (problem.old_output) operands_[output_].store(problem.old_output->values());
  if (op_->reports_status) {
    status_.emplace(ctx, DType::int32, arrange(placement.arrangements.back(), geometry.batch, 0),
                    Operand::Role::output, placement.fence);
    options_.status = status_->view();
  }
}

std::size_t StagedCall::workspace_size() const {
  return shoal::workspace_size(*ctx_, *op_, inputs_, {&operands_[output_].view(), 1}, options_);
}

void StagedCall::run() { apply(*ctx_, *op_, inputs_, {&operands_[output_].view(), 1}, options_); }

void StagedCall::run_without_status() {
  apply(*ctx_, *op_, inputs_, {&operands_[output_].view(), 1}, {.values = options_.values});
}

Outcome StagedCall::outcome() const {
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    if (i == output_) {
      EXPECT_TRUE(operands_[i].gaps_are_unchanged()) << "a gap in the output was written";
    } else {
      EXPECT_TRUE(operands_[i].is_unchanged()) << op_->inputs[i].name << " was written";
    }
  }
  Outcome outcome{Array(output_shape_), {}};
  outcome.output.values() = operands_[output_].load();
  if (status_) {
    EXPECT_TRUE(status_->gaps_are_unchanged()) << "a gap in the status array was written";
    for (const Scalar code : status_->load()) {
      outcome.statuses.push_back(static_cast<int>(code.real()));
    }
  }
  outcome.statuses.resize(static_cast<std::size_t>(outcome.output.count()), Status::ok);
  return outcome;
}

Outcome run(Context& ctx, DType dtype, const Problem& problem, const Placement& placement) {
  SCOPED_TRACE(testing::Message() << problem << placement);
  StagedCall call(ctx, dtype, problem, placement);
  call.run();
  return call.outcome();
}

AssertionResult is_right(const Problem& problem, const Outcome& outcome, DType dtype,
                         const Statuses& expected) {
  const Array& output = outcome.output;
  std::vector<Array> inputs;
  inputs.reserve(problem.inputs.size());
  for (const Array& input : problem.inputs) {
    inputs.push_back(input.rounded(dtype).broadcast_to(output.batch()));
  }
  const Array old_output = problem.old_output.value_or(Array(output.shape())).rounded(dtype);
  std::vector<Array> matrices = inputs;
  for (Index index = 0; index < output.count(); ++index) {
    const auto failure = [&] { return AssertionFailure() << problem << ": matrix " << index; };
    const int wanted = expected.empty() ? Status::ok : expected.at(index);
    if (outcome.statuses.at(index) != wanted) {
      return failure() << " has status " << outcome.statuses.at(index) << ", not " << wanted;
    }
    const Array result = output.matrix(index);
    if (wanted != Status::ok) {
      const auto is_nan = [](Scalar value) { return std::isnan(value.real()); };
      if (!std::ranges::all_of(result.values(), is_nan)) return failure() << " is not all NaN";
      continue;
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) matrices[i] = inputs[i].matrix(index);
    const auto [ratio, limit] = score(problem, matrices, old_output.matrix(index), result, dtype);
    if (!(ratio < limit)) return failure() << " has ratio " << ratio << ", not under " << limit;
  }
  return AssertionSuccess();
}

AssertionResult same_bits(const Array& actual, const Array& expected) {
  const auto same = [](double a, double b) {
    return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b) ||
           (std::isnan(a) && std::isnan(b));
  };
  return all_match(actual, expected, [&](Scalar a, Scalar b) {
    return same(a.real(), b.real()) && same(a.imag(), b.imag());
  });
}

AssertionResult is_near(const Array& actual, const Array& expected, double relative) {
  return all_match(actual, expected,
                   [&](Scalar a, Scalar b) { return std::abs(a - b) <= relative * std::abs(b); });
}

}  // namespace shoal::test
