// Workspace, threads, and the rest of what a call takes from the caller's process.

#include <omp.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cstddef>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

using Workspace = OpTest;
using Guest = OpTest;
SHOAL_TEST_ON_EVERY_TARGET(Workspace);
SHOAL_TEST_ON_EVERY_TARGET(Guest);

/// Enough work that a call would share it between threads.
constexpr Index busy_count(Index n) { return std::max<Index>(2, 60000 / (n * n)); }

TEST_P(Workspace, TheQueriedSizeIsEnoughAtAnyAlignmentAndWithAnyContents) {
  for (const Op* op : matrix_ops()) {
    for (const Index n : share_of(sizes_of_every_kernel())) {
      Problem problem = random().problem(*op, {n % 8 == 4 ? busy_count(n) : count_for(n)}, n, 7);
      // A doubtful matrix takes the path that needs the most.
      problem.inputs[0].set_matrix(1, random().invertible({}, n, 1 / epsilon(dtype())));
      const Placement placement{{kArrangements.at(random().integer(0, kArrangements.size() - 1))}};
      const Outcome expected = run(problem, placement);

      Context supplied = context_with_threads(2);
      StagedCall call(supplied, dtype(), problem, placement);
      const auto size = static_cast<Index>(call.workspace_size());
      // The margins must survive. Their pattern is NaN as a number and -1 as an index.
      const Index margin = random().integer(1, 300);
      std::vector<std::uint8_t> bytes(size + 2 * margin, 0xff);
      const Tensor memory = fenced_bytes(supplied, std::ssize(bytes));
      copy(supplied, view(bytes.data(), memory.shape()), memory);
      supplied.set_workspace(
          {static_cast<std::byte*>(memory.view().data()) + margin, static_cast<std::size_t>(size)});
      call.run();

      const Outcome outcome = call.outcome();
      ASSERT_TRUE(outcome.statuses == expected.statuses) << problem << placement;
      if (keeps_bits(problem)) {
        ASSERT_TRUE(same_bits(outcome.output, expected.output)) << problem << placement;
      }
      copy(supplied, memory, view(bytes.data(), memory.shape()));
      supplied.synchronize();
      bytes.erase(bytes.begin() + margin, bytes.end() - margin);
      ASSERT_EQ(bytes, std::vector<std::uint8_t>(2 * margin, 0xff)) << problem << placement;
    }
  }
}

TEST_P(Workspace, OneByteTooFewIsRefusedBeforeAnythingIsWritten) {
  const Operand a = operand(random().invertible({3}, 40));
  const std::size_t size = inverse_workspace_size(ctx(), a.view(), a.view());
  const Tensor memory = fenced_bytes(ctx(), static_cast<Index>(size));
  ctx().set_workspace({static_cast<std::byte*>(memory.view().data()), size - 1});
  EXPECT_TRUE(refuses([&] { inverse(ctx(), a.view(), a.view()); },
                      "this call needs " + std::to_string(size)));
  EXPECT_TRUE(a.is_unchanged());

  ctx().set_workspace({});
  inverse(ctx(), a.view(), a.view());
  EXPECT_FALSE(a.is_unchanged());
}

TEST_P(Workspace, IsBoundedWhateverTheBatch) {
  for (const Op* op : matrix_ops()) {
    for (const Index n : sizes_of_every_kernel()) {
      for (const Arrangement arrangement : kArrangements) {
        const auto need = [&](Index count) {
          const auto described = [&](const OperandSpec& spec) {
            const auto core_rank = static_cast<int>(spec.axes.size());
            const Shape shape = Shape{count, n, n}.axes(0, 1 + core_rank);
            return View(nullptr, dtype(), arrange(arrangement, shape, core_rank), ctx().device());
          };
          std::vector<ConstView> inputs;
          for (const OperandSpec& spec : op->inputs) inputs.emplace_back(described(spec));
          const View output = described(op->outputs[0]);
          return workspace_size(ctx(), *op, inputs, {&output, 1}, default_options(*op));
        };
        ASSERT_EQ(need(10'000'000'000), need(100'000'000'000))
            << op->name << ' ' << n << ' ' << arrangement;
        // Each thread holds a few matrices, and stages at most 16 MiB of interleaved ones.
        const std::size_t per_thread = (std::size_t{17} << 20) + 8 * n * n * size_of(dtype());
        const std::size_t limit =
            tests_cuda() ? std::size_t{264} << 20 : ctx().threads() * per_thread;
        ASSERT_LT(std::max(need(1'000'000), need(10'000'000'000)), limit) << op->name << ' ' << n;
      }
    }
  }
}

TEST_P(Guest, CallsWorkInsideTheCallersParallelRegion) {
  constexpr int kCallers = 3;
  for (const Op* op : matrix_ops()) {
    for (const Index n : {Index{4}, Index{40}, large_size()}) {
      const Problem problem = random().problem(*op, {busy_count(n)}, n);
      std::vector<Outcome> outcomes(kCallers, {Array({0, 0}), {}});
#pragma omp parallel for num_threads(kCallers)
      for (int caller = 0; caller < kCallers; ++caller) {
        // It asks for more threads than a nested region will give it.
        Context own = context_with_threads(2 * caller);
        outcomes[caller] = test::run(own, dtype(), problem);
      }
      ASSERT_TRUE(is_right(problem, outcomes[0], dtype()));
      for (const Outcome& outcome : outcomes) {
        ASSERT_TRUE(same_bits(outcome.output, outcomes[0].output) ||
                    is_right(problem, outcome, dtype()))
            << problem;
      }
    }
  }
}

TEST_P(Guest, ACallInASingleConstructDoesAllOfItsOwnWork) {
  for (const Op* op : matrix_ops()) {
    const Problem problem = random().problem(*op, {busy_count(4)}, 4);
    StagedCall call(ctx(), dtype(), problem);
#pragma omp parallel num_threads(2)
#pragma omp single
    call.run();
    EXPECT_TRUE(agree(problem, call.outcome(), run(problem)));
  }
}

#ifdef __linux__
std::set<std::string> thread_ids() {
  std::set<std::string> ids;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task")) {
    ids.insert(entry.path());
  }
  return ids;
}

TEST_P(Guest, UsesNoMoreThreadsThanItWasGiven) {
  if (tests_cuda()) GTEST_SKIP() << "the driver starts threads of its own";
  for (const int allowed : {1, 2}) {
    // OpenMP keeps a pool for each thread, so a new thread starts with none and keeps all it gets.
    std::thread([&] {
      omp_set_num_threads(4);
      const std::set<std::string> before = thread_ids();
      Context limited = context_with_threads(allowed);
      for (const Op* op : matrix_ops()) {
        for (const Index n : {Index{4}, Index{40}, large_size()}) {
          const Problem problem = random().problem(*op, {n > 40 ? 1 : busy_count(n)}, n, n);
          StagedCall(limited, dtype(), problem).run();
          const auto is_new = [&](const std::string& id) { return !before.contains(id); };
          ASSERT_LT(std::ranges::count_if(thread_ids(), is_new), allowed) << problem;
          ASSERT_EQ(omp_get_max_threads(), 4) << problem;
        }
      }
    }).join();
  }
}
#endif

TEST_P(Guest, PrintsNothingAndLeavesArithmeticAsItWas) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  for (const Op* op : matrix_ops()) {
    for (const Index n : {Index{4}, Index{40}, large_size()}) {
      run(random().problem_around(*op, stack({identity(n), Array({n, n}), filled({n, n}, kNaN)})));
    }
  }
  const std::string printed = testing::internal::GetCapturedStdout();
  EXPECT_EQ(testing::internal::GetCapturedStderr() + printed, "");
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
  const volatile double tiny = smallest(DType::float64);
  EXPECT_EQ(tiny / 4 * 4, tiny) << "subnormal numbers are flushed to zero";
}

}  // namespace
}  // namespace shoal::test
