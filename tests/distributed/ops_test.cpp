// A sharded op must give the bits that one process gives.

#include <cmath>

#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class ShardedOps : public DistributedTest {
 protected:
  void expect_equal(const Sharded& result, const Tensor& expected) {
    EXPECT_EQ(result.shape(), expected.shape());
    EXPECT_EQ(bytes(all_gather(result)), bytes(expected));
  }

  Sharded everywhere(const Tensor& whole) { return Sharded::replicated(comm, whole); }

  /// (3, 7, 2, 2), in which matrices 2, 13 and 20 fail.
  Tensor with_failures() {
    Tensor a = random({3, 7, 2, 2}, 1);
    for (const int column : {0, 1}) a.at<double>({0, 2, 1, column}) = 0;
    a.at<double>({1, 6, 0, 0}) = NAN;
    for (const int row : {0, 1}) a.at<double>({2, 6, row, 0}) = 0;
    return a;
  }
};

TEST_F(ShardedOps, EveryOpMatchesOneProcessOnEitherBatchAxis) {
  for (const Op* op : catalogue()) {
    for (const DType dtype : op->dtypes) {
      for (const int axis : {0, 1}) {
        SCOPED_TRACE(testing::Message() << op->name << ' ' << name_of(dtype) << " axis " << axis);
        std::vector<Tensor> wholes;
        std::vector<Sharded> inputs;
        for (const OperandSpec& spec : op->inputs) {
          const Shape shape = spec.axes.size() == 2 ? Shape{5, 9, 6, 6} : Shape{5, 9, 6};
          wholes.push_back(random(shape, wholes.size(), dtype));
          inputs.push_back(split(wholes.back(), axis, kOrders[rank() % 3]));
        }
        const Options options = default_options(*op);
        const std::vector<ConstView> views(wholes.begin(), wholes.end());
        const Sharded result = shoal::apply(*op, inputs, options).front();
        EXPECT_EQ(result.distribution(), inputs[0].distribution());
        expect_equal(result, shoal::apply(ctx, *op, views, options).front());
      }
    }
  }
}

TEST_F(ShardedOps, TypedOverloadsForwardOperandsAndOptions) {
  const Tensor a = random({11, 3, 3}, 1);
  const Tensor b = random({11, 3, 3}, 2);
  const Tensor v = random({11, 3}, 3);
  const Sharded sa = split(a, 0);
  const Sharded sb = split(b, 0);
  const Sharded sv = split(v, 0);
  const Sharded matrices = Sharded::allocate(comm, a.dtype(), a.shape(), sa.distribution());
  const Sharded vectors = Sharded::allocate(comm, v.dtype(), v.shape(), sa.distribution());
  const auto expect_both = [&](const Sharded& made, const Sharded& given, const Tensor& expected) {
    expect_equal(made, expected);
    expect_equal(given, expected);
  };
  inverse(sa, matrices);
  expect_both(inverse(sa), matrices, inverse(ctx, a));
  solve(sa, sb, matrices);
  expect_both(solve(sa, sb), matrices, solve(ctx, a, b));
  solve_vector(sa, sv, vectors);
  expect_both(solve_vector(sa, sv), vectors, solve_vector(ctx, a, v));
  const MatmulOptions product{.alpha = 2, .transform_b = Transform::transpose};
  matmul(sa, sb, matrices, product);
  expect_both(matmul(sa, sb, product), matrices, matmul(ctx, a, b, product));
  matvec(sa, sv, vectors, {.alpha = -3});
  expect_both(matvec(sa, sv, {.alpha = -3}), vectors, matvec(ctx, a, v, {.alpha = -3}));
  inverse(sa, sa);
  expect_equal(sa, inverse(ctx, a));
}

TEST_F(ShardedOps, ReplicatedAndBroadcastOperandsGoWithSplitOnes) {
  const Tensor b = random({4, 7, 3, 2}, 2);
  for (const Shape& batch :
       {Shape{}, Shape{1}, Shape{7}, Shape{4, 1}, Shape{4, 7}, Shape{2, 1, 1}}) {
    const Tensor a = random(batch.append({3, 3}), 1);
    const Tensor expected = solve(ctx, a, b);
    for (const int axis : {0, 1}) {
      SCOPED_TRACE(testing::Message() << to_string(batch) << " axis " << axis);
      expect_equal(solve(everywhere(a), split(b, axis)), expected);
    }
    for (int axis = 0; axis < batch.rank(); ++axis) {
      SCOPED_TRACE(testing::Message() << to_string(batch) << " own axis " << axis);
      expect_equal(solve(split(a, axis), everywhere(b)), expected);
      if (batch[axis] == 1) expect_equal(solve(split(a, axis), split(b, 1)), expected);
    }
    EXPECT_TRUE(solve(everywhere(a), everywhere(b)).distribution().is_replicated());
  }
}

TEST_F(ShardedOps, ASplitOutputSharesTheWorkOfReplicatedInputs) {
  for (const int count : {0, 1, 10}) {
    const Tensor a = random({count, 4, 4}, 1);
    const Sharded x = split(a, 0);
    inverse(everywhere(a), x);
    expect_equal(x, inverse(ctx, a));
    expect_equal(inverse(split(a, 0)), inverse(ctx, a));
  }
}

TEST_F(ShardedOps, FailuresHaveGlobalIndicesOnEveryRank) {
  const Tensor a = with_failures();
  for (const Sharded& input : {split(a, 0), split(a, 1), everywhere(a)}) {
    EXPECT_THAT(common_error<NumericalError>([&] { gather(inverse(input), 0); }),
                HasSubstr("3 of 21 matrices failed: 2 (singular), 13 (non-finite), 20 (singular)"));
    try {
      inverse(input);
    } catch (const NumericalError& error) {
      EXPECT_THAT(error.failures().first(),
                  ElementsAre(Failure{2, Status::singular}, Failure{13, Status::non_finite},
                              Failure{20, Status::singular}));
    }
  }
}

TEST_F(ShardedOps, StatusIsThisRanksPart) {
  const Tensor a = with_failures();
  const Tensor expected_status(ctx, DType::int32, Shape{3, 7});
  const Tensor expected = inverse(ctx, a, {.status = expected_status});
  const Sharded input = split(a, 1);
  const Sharded status = Sharded::allocate(comm, DType::int32, {3, 7}, input.distribution());
  expect_equal(inverse(input, {.status = status.local()}), expected);
  expect_equal(status, expected_status);
}

TEST_F(ShardedOps, OperandsThatNeedReshardingAreRefused) {
  const Tensor a = random({6, 6, 3, 3}, 1);
  EXPECT_THAT(common_error<InvalidArgument>([&] { inverse(split(a, 2)); }),
              AllOf(HasSubstr("split along axis 2"), HasSubstr("cuts through its matrices")));
  EXPECT_THAT(common_error<InvalidArgument>([&] { solve(split(a, 0), split(a, 1)); }),
              HasSubstr("must be split alike"));
  EXPECT_THAT(common_error<InvalidArgument>([&] { inverse(split(a, 0), everywhere(a)); }),
              HasSubstr("x is float64 (6, 6, 3, 3) replicated"));
  if (comm.size() == 1) return;
  EXPECT_THAT(common_error<InvalidArgument>([&] { matmul(split(a, 0), scatter(comm, a, 0)); }),
              HasSubstr("must be split alike"));
}

TEST_F(ShardedOps, ShapeErrorsQuoteTheWholeShapes) {
  const Sharded a = split(random({8, 3, 3}, 1), 0);
  const Sharded b = split(random({8, 4, 1}, 1), 0);
  EXPECT_EQ(common_error<InvalidArgument>([&] { solve(a, b); }),
            "shoal::solve: b has shape (8, 4, 1), but a is (8, 3, 3), so b needs 3 rows");
  EXPECT_EQ(common_error<InvalidArgument>([&] { inverse(a, b); }),
            "shoal::inverse: x has shape (8, 4, 1), but must have shape (8, 3, 3)");
  const Options options = default_options(solve_op());
  EXPECT_THAT(common_error<InvalidArgument>([&] { shoal::apply(solve_op(), {&a, 1}, options); }),
              HasSubstr("takes 2 input"));
  EXPECT_THAT(
      common_error<InvalidArgument>([&] { shoal::apply(inverse_op(), {&a, 1}, {}, options); }),
      HasSubstr("takes 1 output"));
}

}  // namespace
}  // namespace shoal::test
