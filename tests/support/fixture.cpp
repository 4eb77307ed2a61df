#include "tests/support/fixture.hpp"

#include <algorithm>
#include <cstdlib>

namespace shoal::test {

bool is_emulated() { return std::getenv("SHOAL_EMULATED") != nullptr; }

std::array<const Op*, 3> solvers() { return {&inverse_op(), &solve_op(), &solve_vector_op()}; }

std::array<const Op*, 5> matrix_ops() {
  return {&inverse_op(), &solve_op(), &solve_vector_op(), &matmul_op(), &matvec_op()};
}

std::ostream& operator<<(std::ostream& out, const Target& target) {
  const auto set = target.context.instruction_set;
  return out << name_of(target.dtype) << '_'
             << (set ? name_of(*set) : name_of(target.context.algorithm));
}

std::vector<Target> every_target() {
  std::vector<Target> targets;
  const auto add = [&](const ContextOptions& options) {
    for (const DType dtype : kFloatingDTypes) targets.push_back({dtype, options});
  };
  if (tests_cuda()) {
    for (const Algorithm algorithm : {Algorithm::vendor, Algorithm::native}) {
      add({.device = tested_device(), .own_stream = true, .algorithm = algorithm});
    }
  } else {
    for (const InstructionSet set : supported_instruction_sets()) {
      if (!is_emulated() || set != InstructionSet::baseline) add({.instruction_set = set});
    }
  }
  return targets;
}

Context OpTest::context_with_threads(int threads) {
  ContextOptions options = GetParam().context;
  options.threads = threads;
  return Context(options);
}

Index OpTest::large_size() {
  if (is_emulated()) return kLargestOwnProduct + 1;
  const auto sets = supported_instruction_sets();
  const bool has_turn =
      GetParam().context.instruction_set == sets[static_cast<std::size_t>(dtype()) % sets.size()];
  return (has_turn ? kLargestOwnFactor : kLargestOwnProduct) + 1;
}

std::vector<Index> OpTest::sizes_of_every_kernel() {
  std::vector<Index> sizes(kSmallSizes.begin(), kSmallSizes.end());
  sizes.push_back(large_size());
  return sizes;
}

Outcome OpTest::run(const Problem& problem, const Placement& placement) {
  return test::run(ctx_, dtype(), problem, placement);
}

testing::AssertionResult OpTest::solves(const Problem& problem, const Placement& placement,
                                        const Statuses& expected) {
  return is_right(problem, run(problem, placement), dtype(), expected) << ';' << placement;
}

bool OpTest::keeps_bits(const Problem& problem) {
  const Array& a = problem.inputs.front();
  const Array& b = problem.inputs.back();
  const bool solves = problem.op->reports_status;
  const Index size = solves ? a.rows() : std::max({a.rows(), a.columns(), b.rows(), b.columns()});
  if (!tests_cuda()) return size <= (solves ? kLargestOwnFactor : kLargestOwnProduct);
  return GetParam().context.algorithm == Algorithm::native && size <= (solves ? 96 : 32);
}

testing::AssertionResult OpTest::agree(const Problem& problem, const Outcome& outcome,
                                       const Outcome& expected) {
  if (outcome.statuses != expected.statuses)
    return testing::AssertionFailure() << problem << ": the statuses differ";
  if (keeps_bits(problem)) return same_bits(outcome.output, expected.output) << " in " << problem;
  return is_right(problem, outcome, dtype(), expected.statuses);
}

Operand OpTest::operand(const Array& values) {
  Operand result(ctx_, dtype(), Layout(values.shape()), Operand::Role::input);
  result.store(values.values());
  return result;
}

testing::AssertionResult refuses(const std::function<void()>& call, std::string_view text) {
  try {
    call();
  } catch (const InvalidArgument& error) {
    const bool found = std::string_view(error.what()).find(text) != std::string_view::npos;
    return testing::AssertionResult(found) << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace shoal::test
