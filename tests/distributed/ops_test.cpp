// A sharded op must give the bits that one process gives.

#include <cmath>

#include "shoal/distributed/op_call.hpp"
#include "tests/distributed/support.hpp"

namespace shoal::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ShardedOps : public DistributedTest {
 protected:
  /// (3, 7, 2, 2), in which matrices 2, 13 and 20 fail.
  Tensor with_failures() {
    const Tensor a = on_host(invertible({3, 7, 2, 2}, 1));
    for (const int column : {0, 1}) a.at<double>({0, 2, 1, column}) = 0;
    a.at<double>({1, 6, 0, 0}) = NAN;
    for (const int row : {0, 1}) a.at<double>({2, 6, row, 0}) = 0;
    return copy_of(a);
  }
};

TEST_F(ShardedOps, CallsByNameReadAndFillASpace) {
  const Tensor a = invertible({11, 3, 3}, 1);
  ShardedSpace space;
  space.put("a", split(a, 0));
  const CallPrototype step{.node = 1, .op = &find_op("inverse"), .inputs = {"a"}};
  ShardedOpCall(step, &space).run();
  expect_result(space.get({1, 0}).value(), inverse(ctx, a));
  const Sharded given = everywhere(a);
  ShardedOpCall bound(step, &space);
  bound.bind_output(0, given);
  bound.run();
  expect_result(given, inverse(ctx, a));
}

TEST_F(ShardedOps, TypedOverloadsForwardOperandsAndOptions) {
  const Tensor a = invertible({11, 3, 3}, 1);
  const Tensor b = random({11, 3, 3}, 2);
  const Tensor v = random({11, 3}, 3);
  const Sharded sa = split(a, 0);
  const Sharded sb = split(b, 0);
  const Sharded sv = split(v, 0);
  const Sharded matrices = Sharded::allocate(comm, a.dtype(), a.shape(), sa.distribution());
  const Sharded vectors = Sharded::allocate(comm, v.dtype(), v.shape(), sa.distribution());
  const auto expect_both = [&](const Sharded& made, const Sharded& given, const Tensor& expected) {
    expect_result(made, expected);
    expect_result(given, expected);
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
  expect_result(sa, inverse(ctx, a));
}

TEST_F(ShardedOps, ElementwiseOverloadsForwardOperandsAndOptions) {
  const Tensor a = random({11, 3}, 1);
  const Sharded x = split(a, 0);
  expect_result(subtract(1, x, {.relu = true}), subtract(ctx, 1, a, {.relu = true}));
  const Sharded truths = split(random(a.shape(), 2, DType::int32), 1);
  less(x, 0.25, truths);
  expect_result(truths, less(ctx, a, 0.25, {.out_dtype = DType::int32}));
  cast(truths, x);
  expect_result(x, cast(ctx, less(ctx, a, 0.25), DType::float64));
  expect_result(cast(split(a, 1), DType::float32), cast(ctx, a, DType::float32));

  const Quantization steps{0.125, 3};
  const Tensor q = quantize(ctx, a, DType::int8, steps);
  const Sharded made = quantize(split(a, 0), DType::int8, steps);
  const Sharded given = split(random(a.shape(), 3, DType::int8), 1);
  quantize(split(a, 0), given, steps);
  dequantize(given, x, steps);
  expect_result(made, q);
  expect_result(x, dequantize(ctx, q, DType::float64, steps));
  expect_result(dequantize(made, DType::float32, steps), dequantize(ctx, q, DType::float32, steps));
  if (comm.size() == 1) return;
  EXPECT_THAT(common_error<InvalidArgument>([&] { add(x, rank()); }), HasSubstr("ranks disagree"));
}

TEST_F(ShardedOps, ConvolutionTakesItsBiasFromTheOptions) {
  const Tensor x = random({5, 2, 9}, 1);
  const Tensor w = random({3, 2, 3}, 2);
  const Tensor bias = random({3}, 3);
  const ConvOptions options{.bias = bias, .stride = {2}};
  const Tensor expected = conv(ctx, x, w, options);
  expect_result(conv(split(x, 0), everywhere(w), options), expected);
  const Sharded y = split(random(expected.shape(), 4), 1);
  conv(split(x, 2), split(w, 0), y, options);
  expect_result(y, expected);
}

TEST_F(ShardedOps, ConvolutionOfManyChannelsIsAccurateOnAnySplit) {
  const Tensor x = random({5, 24, 7, 5}, 1, DType::float32);
  const Tensor w = random({20, 24, 3, 3}, 2, DType::float32);
  expect_result(conv(split(x, 0), everywhere(w)), conv(ctx, x, w), 24 * 3 * 3);
}

TEST_F(ShardedOps, ReorderFollowsAnySplitButThatOfTheChannels) {
  const Tensor x = random({5, 6, 7}, 1);
  const ReorderOptions to_blocks{.to = ImageFormat::nc4hw4};
  const Tensor expected(ctx, x.dtype(), Shape{2, 5, 7, 4});
  reorder(ctx, x, {expected.view().swap_axes(0, 1), 6});
  for (const int axis : {0, 1, 2}) {
    const Sharded source = split(x, axis);
    const Sharded blocks = reorder(source, to_blocks);
    expect_holds(blocks, expected);
    if (axis != 1) {
      EXPECT_EQ(blocks.distribution(), source.distribution().along(axis == 0 ? 1 : 2));
    }
    const Sharded back = split(random(x.shape(), 2), 2 - axis);
    reorder(blocks, back, {.from = ImageFormat::nc4hw4, .channels = 6});
    expect_holds(back, x);
  }
}

TEST_F(ShardedOps, RangesCountOverTheWholeTensor) {
  const Tensor whole = random({5, 2, 5}, 1);
  for (const Sharded& out : {split(whole, 0), split(whole, 1, Order::column_major),
                             split(whole, 2, Order::padded_and_reversed), everywhere(whole)}) {
    fill(out, 0.3);
    fill(ctx, whole, 0.3);
    expect_holds(out, whole);
    arange(out, 0.7, -0.1);
    arange(ctx, whole, 0.7, -0.1);
    expect_holds(out, whole);
    linspace(out, 0, 1);  // 49 * (1 / 49) is less than 1.
    linspace(ctx, whole, 0, 1);
    expect_holds(out, whole);
  }
  EXPECT_THAT(elements<int>(all_gather(arange(comm, DType::int32, 5, -1, -2))),
              ElementsAre(5, 3, 1));
  EXPECT_THAT(elements<float>(all_gather(linspace(comm, DType::float32, 2, 3, 2, false))),
              ElementsAre(2, 2.5));
  EXPECT_THAT(common_error<InvalidArgument>([&] { arange(comm, DType::int8, 0, 200); }),
              HasSubstr("int8 cannot hold the number 199"));
  if (comm.size() == 1) return;
  const Sharded out = split(whole, 0);
  EXPECT_THAT(common_error<InvalidArgument>([&] { arange(out, rank()); }),
              HasSubstr("ranks disagree"));
  expect_holds(out, whole);
}

TEST_F(ShardedOps, AnAxisOfExtentOneBroadcastsFromTheRankThatHoldsIt) {
  const Sharded row = scatter(comm, holding<int>({1, 2}, {1, 2}), 0);
  const Sharded column = scatter(comm, holding<int>({10, 20, 30}, {3, 1}), 0);
  const Sharded table = add(row, column);
  EXPECT_EQ(table.distribution(), column.distribution());
  EXPECT_THAT(elements<int>(all_gather(table)), ElementsAre(11, 12, 21, 22, 31, 32));
}

TEST_F(ShardedOps, ReplicatedAndBroadcastOperandsGoWithSplitOnes) {
  const Tensor b = random({4, 7, 3, 2}, 2);
  for (const Shape& batch :
       {Shape{}, Shape{1}, Shape{7}, Shape{4, 1}, Shape{4, 7}, Shape{2, 1, 1}}) {
    const Tensor a = invertible(batch.append({3, 3}), 1);
    const Tensor expected = solve(ctx, a, b);
    for (const int axis : {0, 1}) {
      SCOPED_TRACE(testing::Message() << to_string(batch) << " axis " << axis);
      expect_result(solve(everywhere(a), split(b, axis)), expected);
    }
    for (int axis = 0; axis < batch.rank(); ++axis) {
      SCOPED_TRACE(testing::Message() << to_string(batch) << " own axis " << axis);
      expect_result(solve(split(a, axis), everywhere(b)), expected);
      if (batch[axis] == 1) expect_result(solve(split(a, axis), split(b, 1)), expected);
    }
    EXPECT_TRUE(solve(everywhere(a), everywhere(b)).distribution().is_replicated());
  }
}

TEST_F(ShardedOps, ASplitOutputSharesTheWorkOfReplicatedInputs) {
  for (const int count : {0, 1, 10}) {
    const Tensor a = invertible({count, 4, 4}, 1);
    const Sharded x = split(a, 0);
    inverse(everywhere(a), x);
    expect_result(x, inverse(ctx, a));
    expect_result(inverse(split(a, 0)), inverse(ctx, a));
  }
}

TEST_F(ShardedOps, FailuresHaveGlobalIndicesOnEveryRank) {
  const Tensor a = with_failures();
  for (const Sharded& input : {split(a, 0), split(a, 1), split(a, 3), everywhere(a)}) {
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
  expect_result(inverse(input, {.status = status.local()}), expected);
  expect_holds(status, expected_status);
}

TEST_F(ShardedOps, StatusIsWholeIfNoOperandIsSplitAlongTheBatch) {
  const Tensor a = with_failures();
  const Tensor expected_status(ctx, DType::int32, Shape{3, 7});
  const Tensor expected = inverse(ctx, a, {.status = expected_status});
  const Tensor status = blank_like(expected_status, Order::column_major);
  expect_result(inverse(split(a, 2), {.status = status}), expected);
  EXPECT_EQ(bytes(status), bytes(expected_status));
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
