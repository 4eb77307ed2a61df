// Any strides, for every op. run() also checks, on each call, that inputs and gaps are unchanged,
// and every operand lies against an inaccessible page.

#include <array>
#include <stdexcept>
#include <vector>

#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

class Strided : public OpTest {
 protected:
  /// Checks the first placement against the oracle, and the others against its bits. BLAS and
  /// LAPACK promise accuracy only, so there the oracle judges them all.
  void expect_alike(const Problem& problem, const std::vector<Placement>& placements) {
    const Outcome first = run(problem);
    ASSERT_TRUE(is_right(problem, first, dtype()));
    for (const Placement& placement : placements) {
      ASSERT_TRUE(agree(problem, run(problem, placement), first)) << placement;
    }
  }

  /// Each arrangement for all operands at once.
  static std::vector<Placement> uniform_placements(bool in_place, Fence fence) {
    std::vector<Placement> placements;
    placements.reserve(kArrangements.size());
    for (const Arrangement arrangement : kArrangements) {
      placements.push_back({{arrangement}, in_place, fence});
    }
    return placements;
  }

  /// Every arrangement once for each operand, beside random ones for the others.
  std::vector<Placement> mixed_placements() {
    std::vector<Placement> placements(kArrangements.size(), {.arrangements = {}});
    for (int operand = 0; operand < 3; ++operand) {
      const std::vector<Index> order = random().shuffled_indices(std::ssize(placements));
      for (std::size_t i = 0; i < placements.size(); ++i) {
        placements[i].arrangements.push_back(kArrangements.at(order[i]));
      }
    }
    return placements;
  }
};
SHOAL_TEST_ON_EVERY_TARGET(Strided);

TEST_P(Strided, EveryLayoutGivesTheSameBits) {
  for (const Op* op : matrix_ops()) {
    for (const Index n : share_of(kSmallSizes)) {
      const Problem problem = random().problem(*op, {count_for(n)}, n, n % 2 == 0 ? n : 3);
      expect_alike(problem, uniform_placements(false, Fence::after));
      expect_alike(problem, uniform_placements(op->reports_status, Fence::before));
      expect_alike(problem, mixed_placements());
    }
  }
}

TEST_P(Strided, WholeSimdGroupsStayInsideTheirOperands) {
  // With no tail, the fast loads and stores themselves reach the fence.
  for (const Op* op : matrix_ops()) {
    for (const Index n : share_of(sizes_to(18))) {
      std::vector<Placement> placements;
      for (const Arrangement arrangement : kPackedArrangements) {
        placements.push_back({{arrangement}, false, Fence::after});
        placements.push_back({{arrangement}, false, Fence::before});
      }
      expect_alike(random().problem(*op, {n <= 8 ? 128 : 32}, n, n), placements);
    }
  }
}

TEST_P(Strided, LargeMatricesTakeEveryLayout) {
  for (const Op* op : matrix_ops()) {
    for (const Index n : share_of({kLargestOwnProduct, large_size()})) {
      std::vector<Placement> placements = mixed_placements();
      placements.resize(2);
      placements.push_back({{Arrangement::column_major}, op->reports_status, Fence::before});
      placements.push_back({{Arrangement::padded}, op->reports_status});
      expect_alike(random().problem(*op, {1}, n), placements);
    }
  }
}

TEST_P(Strided, BatchesHaveAnyNumberOfAxes) {
  for (const Op* op : matrix_ops()) {
    for (const Shape& batch : share_of(std::array{Shape{}, Shape{1, 1}, Shape{3, 19}, Shape{19, 3},
                                                  Shape{2, 1, 17}, Shape{2, 3, 1, 2, 2, 2}})) {
      for (const Index n : {3, 9, 26}) {
        if (n > 9 && batch.count() > 40) continue;
        const Problem problem = random().problem(*op, batch, n);
        expect_alike(problem, uniform_placements(op->reports_status, Fence::after));
        expect_alike(problem, mixed_placements());
      }
    }
  }
}

TEST_P(Strided, BatchAxesBroadcast) {
  const std::vector<std::array<Shape, 2>> batches{{Shape{}, Shape{19}},
                                                  {Shape{19}, Shape{}},
                                                  {Shape{1}, Shape{2, 9}},
                                                  {Shape{17, 1}, Shape{2}},
                                                  {Shape{2, 1, 3}, Shape{4, 1}}};
  for (const Op* op : matrix_ops()) {
    if (op->inputs.size() == 1) continue;
    for (const auto& [of_a, of_b] : share_of(batches)) {
      for (const Index n : {2, 7, 26}) {
        Problem problem = random().problem(*op, of_b, n);
        problem.inputs[0] = random().invertible(of_a, n);
        expect_alike(problem, mixed_placements());
      }
    }
  }
}

TEST_P(Strided, InputsMayHaveZeroStrides) {
  using enum Arrangement;
  for (const Op* op : matrix_ops()) {
    for (const Index n : share_of({3, 8, 26, large_size()})) {
      const Index count = count_for(n);
      Problem problem =
          random().problem_around(*op, random().invertible({}, n).broadcast_to({count}));
      expect_alike(problem, {{{repeated_batch, row_major}}, {{repeated_batch, interleaved}}});
      if (op->inputs.size() == 1) continue;

      problem.inputs[1] = filled(problem.inputs[1].shape(), random().scalar());
      if (!op->reports_status) problem.inputs[0] = filled({count, n, n}, random().scalar());
      for (const Arrangement repeated : {repeated_batch, repeated_rows, repeated_columns}) {
        expect_alike(problem, {{{op->reports_status ? row_major : repeated, repeated, row_major}}});
      }
    }
  }
}

TEST_P(Strided, EmptyBatchesAndAxesWork) {
  for (const Op* op : matrix_ops()) {
    for (const Shape& shape :
         {Shape{0, 3, 3}, Shape{4, 0, 30, 30}, Shape{0, 300, 300}, Shape{19, 0, 0}, Shape{0, 0}}) {
      for (const Index columns : {0, 2}) {
        const Problem problem = random().problem_around(*op, Array(shape), columns);
        for (const Placement& placement : uniform_placements(false, Fence::after)) {
          const Outcome outcome = run(problem, placement);
          ASSERT_EQ(outcome.output.shape(), problem.inputs.back().shape());
          ASSERT_EQ(outcome.statuses, Statuses(outcome.output.count(), Status::ok)) << problem;
        }
      }
    }
  }
}

TEST_P(Strided, OperandsMayBeInterleavedSlicesOfOneArray) {
  for (const Op* op : {&solve_op(), &matmul_op()}) {
    for (const Index n : {Index{3}, Index{8}, Index{26}, large_size()}) {
      // The rows of a, b and the output lie side by side, as in an augmented matrix.
      const Index count = count_for(n);
      const Problem problem = random().problem(*op, {count}, n, 2);
      const Operand all = operand(Array({count, n, n + 4}));
      const View a = all.view().slice(2, 0, n);
      const View x = all.view().slice(2, n, n + 2);
      const View b = all.view().slice(2, n + 2, n + 4);
      copy(ctx(), operand(problem.inputs[0]).view(), a);
      copy(ctx(), operand(problem.inputs[1]).view(), b);
      apply(ctx(), *op, std::array<ConstView, 2>{a, b}, {&x, 1}, default_options(*op));

      const auto load = [&](const View& part) {
        Array values(part.shape());
        const Operand packed = operand(values);
        copy(ctx(), part, packed.view());
        values.values() = packed.load();
        return values;
      };
      EXPECT_TRUE(is_right(problem, {load(x), Statuses(count, Status::ok)}, dtype()));
      EXPECT_TRUE(same_bits(load(a), problem.inputs[0].rounded(dtype())));
      EXPECT_TRUE(same_bits(load(b), problem.inputs[1].rounded(dtype())));
    }
  }
}

TEST_P(Strided, OffsetsPassThirtyTwoBits) {
  // Address space that is never touched costs nothing.
  constexpr Index kFar = (Index{1} << 31) + 4099;
  const Index large = large_size();
  const std::vector<Layout> layouts{
      {{19, 3, 3}, {kFar / 8, 3, 1}},    {{19, 3, 3}, {1, kFar, 19}},
      {{3, 9, 9}, {kFar, 1, 9}},         {{3, 30, 30}, {kFar, 30, 1}},
      {{2, 30, 30}, {30, 1, kFar / 8}},  {{2, large, large}, {2 * kFar, large, 1}},
      {{1, large, large}, {0, kFar, 1}}, {{2, 9, 9}, {kFar, 9, 1}}};
  for (const Layout& layout : share_of(layouts)) {
    const Index count = layout.extent(0);
    const Index n = layout.extent(1);
    const Index bytes =
        (layout.offset({count - 1, n - 1, n - 1}) + 1) * static_cast<Index>(size_of(dtype()));
    // On a GPU it is real memory, which other tests need too. A float32 layout fits.
    if (tests_cuda() && bytes > Index{is_simulated() ? 80 : 9} << 30) continue;
    // An emulator keeps a record of every page.
    if (is_emulated() && bytes > Index{80} << 30) continue;
    std::vector<Tensor> memory;
    try {
      for (int i = 0; i < 3; ++i) memory.push_back(fenced_bytes(ctx(), bytes));
    } catch (const std::runtime_error& error) {
      GTEST_SKIP() << "no address space for " << bytes << " bytes: " << error.what();
    }
    const auto spread = [&](std::size_t i, const Array& values) {
      const View whole(memory[i].view().data(), dtype(), layout, ctx().device());
      const View part = whole.slice(2, n - values.columns(), n);
      copy(ctx(), operand(values).view(), part);
      return part;
    };
    for (const Op* op : {&inverse_op(), &solve_op(), &matmul_op()}) {
      const Problem problem = random().problem(*op, {count}, n);
      std::vector<ConstView> inputs;
      inputs.reserve(problem.inputs.size());
      for (const Array& input : problem.inputs) inputs.emplace_back(spread(inputs.size(), input));
      Outcome outcome{Array(problem.inputs.back().shape()), Statuses(count, Status::ok)};
      const View output = spread(2, outcome.output);
      apply(ctx(), *op, inputs, {&output, 1}, default_options(*op));
      const Operand packed = operand(outcome.output);
      copy(ctx(), output, packed.view());
      outcome.output.values() = packed.load();
      EXPECT_TRUE(is_right(problem, outcome, dtype())) << to_string(layout.strides());
    }
  }
}

}  // namespace
}  // namespace shoal::test
