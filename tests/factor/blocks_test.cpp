#include "shoal/blocks.hpp"

#include <algorithm>
#include <utility>

#include "tests/factor/support.hpp"

namespace shoal::test {
namespace {

class Blocks : public FactorTest {
 protected:
  /// Mixed, with a run of one size, an empty block, and on a CPU enough for several groups and
  /// threads.
  std::vector<Index> mixed_sizes() {
    std::vector<Index> sizes{5, 5, 5, 0, 41, 1, 0};
    constexpr std::array<Index, 5> kChoices{1, 2, 3, 9, 24};
    for (int i = 0; i < (is_simulated() ? 20 : 300); ++i)
      sizes.push_back(kChoices.at(random().integer(0, 4)));
    if (!is_simulated()) sizes.push_back(large_size());
    return sizes;
  }

  Operand packed(const std::vector<Array>& blocks,
                 Arrangement arrangement = Arrangement::row_major) {
    std::vector<Scalar> values;
    for (const Array& block : blocks)
      values.insert(values.end(), block.values().begin(), block.values().end());
    Operand array(ctx(), dtype(), arrange(arrangement, {values.size()}, 1), Operand::Role::input);
    array.store(values);
    return array;
  }

  static std::vector<Array> unpacked(const Operand& array, std::vector<Array> like) {
    const std::vector<Scalar> values = array.load();
    auto next = values.begin();
    for (Array& block : like)
      next = std::ranges::copy_n(next, std::ssize(block.values()), block.values().begin()).in;
    return like;
  }
};
SHOAL_TEST_ON_EVERY_TARGET(Blocks);

TEST_P(Blocks, InvertsSolvesAndMultipliesEachBlock) {
  const std::vector<Index> sizes = mixed_sizes();
  std::vector<Array> a;
  std::vector<Array> b;
  for (const Index n : sizes) {
    a.push_back(random().invertible({}, n).rounded(dtype()));
    b.push_back(random().uniform({n, 1}).rounded(dtype()));
  }
  for (const auto& [order, arrangement] :
       {std::pair(MatrixOrder::row_major, Arrangement::row_major),
        std::pair(MatrixOrder::column_major,
                  is_complex(dtype()) ? Arrangement::every_other : Arrangement::reversed)}) {
    const BlockPlan plan(ctx(), sizes, order);
    const Operand matrices = packed(a, arrangement);
    const Operand given = packed(b, arrangement);
    const Operand solutions = packed(b, arrangement);
    const Operand products = packed(b, arrangement);
    const Operand factors = packed(a);
    const Operand from_factors = packed(b);
    const Tensor pivots(ctx(), DType::int32, {plan.vector_elements()});
    solve_vector(ctx(), plan, matrices.view(), solutions.view(), solutions.view());
    matvec(ctx(), plan, matrices.view(), given.view(), products.view(), {.alpha = 2, .beta = -1});
    shoal::apply(ctx(), plan, lu_op(), std::array<ConstView, 1>{matrices.view()},
                 std::array<View, 2>{factors.view(), pivots}, to_options(LuOptions{}));
    shoal::apply(ctx(), plan, lu_solve_vector_op(),
                 std::array<ConstView, 3>{factors.view(), pivots, given.view()},
                 std::array{from_factors.view()}, to_options(LuSolveOptions{}));
    EXPECT_TRUE(matrices.is_unchanged() && given.is_unchanged());
    inverse(ctx(), plan, matrices.view(), matrices.view());
    EXPECT_TRUE(matrices.gaps_are_unchanged() && solutions.gaps_are_unchanged());

    const std::array results{unpacked(matrices, a), unpacked(solutions, b),
                             unpacked(from_factors, b), unpacked(products, b)};
    const auto meant = [&](const Array& stored) {
      return order == MatrixOrder::row_major ? stored : stored.transposed();
    };
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i] == 0) continue;
      EXPECT_LT(inverse_ratio(meant(a[i]), meant(results[0][i]), dtype()), kRatioLimit) << i;
      EXPECT_LT(solve_ratio(meant(a[i]), b[i], results[1][i], dtype()), kRatioLimit) << i;
      EXPECT_LT(solve_ratio(meant(a[i]), b[i], results[2][i], dtype()), kRatioLimit) << i;
      EXPECT_LT(
          product_ratio(meant(a[i]), b[i], b[i], results[3][i], {.alpha = 2, .beta = -1}, dtype()),
          1)
          << i;
    }
  }
}

TEST_P(Blocks, EachBlockGetsTheBitsAndStatusOfAUniformBatch) {
  if (ctx().device().kind != DeviceKind::cpu) GTEST_SKIP() << "Vendors promise accuracy only";
  // A long run, sizes on both sides of each change of kernel, and small blocks at the arrays' end.
  std::vector<Index> sizes(300, 2);
  for (int i = 0; i < 1200; ++i) sizes.push_back(random().integer(0, 8) % (i % 4 == 0 ? 9 : 4));
  for (int i = 0; i < 60; ++i)
    sizes.push_back(std::array{13, 17, 22, 33, 41}.at(random().integer(0, 4)));
  sizes.insert(sizes.end(), {large_size(), 9, 1, 0, 3, 1});
  std::vector<Array> a;
  std::vector<Array> b;
  for (const Index n : sizes) {
    const Index kind = random().integer(0, 19);
    a.push_back(kind > 1 ? random().uniform({n, n}) : filled({n, n}, kind == 0 ? kNaN : 1));
    b.push_back(kind == 2 ? filled({n}, kInfinity) : random().uniform({n}));
  }
  const Operand matrices = packed(a);
  const Operand vectors = packed(b);
  const std::array<std::pair<const Op*, Options>, 5> calls{
      {{&inverse_op(), default_options(inverse_op())},
       {&solve_vector_op(), default_options(solve_vector_op())},
       {&det_op(), default_options(det_op())},
       {&matvec_op(), default_options(matvec_op())},
       {&matvec_op(),
        to_options(MatvecOptions{.alpha = 3, .beta = -2, .transform_a = Transform::adjoint})}}};
  for (const MatrixOrder order : {MatrixOrder::row_major, MatrixOrder::column_major}) {
    const BlockPlan plan(ctx(), sizes, order);
    const auto block_of = [&](const View& array, std::size_t rank, Index i) {
      if (rank == 0) return array.slice(0, i, i + 1);
      if (rank == 1)
        return array.slice(0, plan.vector_offset(i), plan.vector_offset(i + 1))
            .reshape({1, sizes[i]});
      const View rows = array.slice(0, plan.matrix_offset(i), plan.matrix_offset(i + 1))
                            .reshape({1, sizes[i], sizes[i]});
      return order == MatrixOrder::row_major ? rows : rows.permute({0, 2, 1});
    };
    for (auto [op, options] : calls) {
      const std::size_t rank = op->outputs[0].axes.size();
      const std::vector<Array> old = rank == 2   ? a
                                     : rank == 1 ? b
                                                 : std::vector{filled({plan.count()}, 7)};
      const std::array results{packed(old), packed(old)};
      std::array statuses{std::vector(sizes.size(), -1), std::vector(sizes.size(), -1)};
      const auto call = [&](int which, const auto& part, const auto&... blocks) {
        const std::array<ConstView, 2> inputs{part(matrices.view(), 2), part(vectors.view(), 1)};
        if (op->reports_status)
          options.status = part(view(statuses[which].data(), {plan.count()}), 0);
        shoal::apply(ctx(), blocks..., *op, std::span(inputs).first(op->inputs.size()),
                     std::array{part(results[which].view(), rank)}, options);
      };
      call(0, [](const View& array, std::size_t) { return array; }, plan);
      for (Index i = 0; i < plan.count(); ++i)
        call(1, [&](const View& array, std::size_t axes) { return block_of(array, axes, i); });
      const std::vector whole{filled({results[0].view().count()}, 0)};
      EXPECT_EQ(statuses[0], statuses[1]) << op->name;
      EXPECT_TRUE(same_bits(unpacked(results[0], whole)[0], unpacked(results[1], whole)[0]))
          << op->name;
    }
  }
}

TEST_P(Blocks, MatvecReadsNeitherOldValuesNorFactorsThatItScalesByZero) {
  const BlockPlan plan(ctx(), std::array<Index, 3>{2, 1, 2});
  const Array swap = matrix({{0, 1}, {1, 0}});
  const Operand x = packed({column({1, 2, 3, 4, 5})});
  const Operand y = packed({filled({5}, kNaN)});
  matvec(ctx(), plan, packed({swap, identity(1), swap}).view(), x.view(), y.view());
  EXPECT_EQ(y.load(), (std::vector<Scalar>{2, 1, 3, 5, 4}));
  matvec(ctx(), plan, packed({filled({9}, kNaN)}).view(), x.view(), y.view(),
         {.alpha = 0, .beta = 2});
  EXPECT_EQ(y.load(), (std::vector<Scalar>{4, 2, 6, 10, 8}));
}

TEST_P(Blocks, AFailureHasItsBlocksIndexAndSpoilsNoOther) {
  const Array singular = matrix({{1, 2}, {2, 4}});
  const std::vector<Array> a{identity(3), diagonal({2, 4}), filled({3, 3}, kNaN), singular,
                             identity(1)};
  const BlockPlan plan(ctx(), std::array<Index, 5>{3, 2, 3, 2, 1});
  const Operand given = packed(a);
  const Operand x = packed(a);
  const Operand status(ctx(), DType::int32, Layout(Shape{5}), Operand::Role::output);
  const std::array<ConstView, 1> inputs{given.view()};
  const std::array outputs{x.view()};
  const Options options = default_options(inverse_op());
  const Tensor workspace =
      fenced_bytes(ctx(), workspace_size(ctx(), plan, inverse_op(), inputs, outputs, options));
  ctx().set_workspace({static_cast<std::byte*>(workspace.view().data()),
                       static_cast<std::size_t>(workspace.count())});
  inverse(ctx(), plan, given.view(), x.view(), {.status = status.view()});
  EXPECT_EQ(status.load(), (std::vector<Scalar>{0, 0, 3, 1, 0}));
  EXPECT_TRUE(is_near(unpacked(x, a)[1], diagonal({0.5, 0.25})));
  EXPECT_TRUE(is_all_nan(unpacked(x, a)[3]));
  EXPECT_EQ(to_string(try_apply(ctx(), plan, inverse_op(), inputs, outputs, options), 5),
            "2 of 5 matrices failed: 2 (non-finite), 3 (singular)");
  EXPECT_THROW(inverse(ctx(), plan, given.view(), x.view()), NumericalError);
}

TEST_P(Blocks, RefusesWhatDoesNotFitThePlan) {
  const BlockPlan plan(ctx(), std::array<Index, 2>{2, 1});
  const Operand memory = packed({identity(3)});
  const View a = memory.view().slice(0, 0, 5);
  const View x = memory.view().slice(0, 5, 8);
  EXPECT_TRUE(refuses([&] { inverse(ctx(), plan, memory.view(), a); }, "of shape (5,)"));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), plan, a, memory.view().slice(0, 1, 6)); }, "overlaps"));
  EXPECT_TRUE(refuses([&] { matvec(ctx(), plan, a, x, x); }, "overlaps"));
  EXPECT_TRUE(
      refuses([&] { BlockPlan(ctx(), std::array<Index, 2>{2, -1}); }, "block 1 has size -1"));
  EXPECT_TRUE(refuses([&] { BlockPlan(ctx(), std::array{Index{1} << 40}); }, "too many elements"));
  inverse(ctx(), BlockPlan(ctx(), {}), a.slice(0, 0, 0), a.slice(0, 0, 0));
  EXPECT_TRUE(memory.is_unchanged());
}

}  // namespace
}  // namespace shoal::test
