// Variables, and calls by name on them.

#include "shoal/op_call.hpp"

#include <array>
#include <memory>
#include <vector>

#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

using Values = std::vector<float>;

class Runtime : public testing::Test {
 protected:
  Tensor tensor(const Shape& shape, const Values& values) {
    Tensor result(ctx, DType::float32, shape);
    copy(ctx, view(values.data(), shape), result);
    return result;
  }

  Tensor square_of(float value) { return tensor({2, 2}, Values(4, value)); }

  Values values_of(const Tensor& tensor) {
    Values values(static_cast<std::size_t>(tensor.count()));
    copy(ctx, tensor, view(values.data(), tensor.shape()));
    return values;
  }

  Context ctx{{.device = tested_device()}};
  VariableSpace space;
};

TEST_F(Runtime, ACallPicksOutputsOfANodeOutsideInputsOrNames) {
  using Pair = std::array<VariableId, 2>;
  for (const Pair& ids : {Pair{{{2, 0}, {2, 1}}}, Pair{-1, -2}, Pair{"ones", "twos"}}) {
    EXPECT_FALSE(space.has(ids[0]));
    space.put(ids[0], square_of(1));
    space.put(ids[1], square_of(2));
    EXPECT_TRUE(space.has(ids[0]) && space.has(ids[1]));
    const OpCall call({.node = 1, .inputs = {ids[0], ids[1]}}, &space);
    EXPECT_EQ(call.width(), 2);
    EXPECT_EQ(values_of(mean(ctx, call.input(0))), Values{1});
    EXPECT_EQ(values_of(mean(ctx, call.input(1))), Values{2});
  }
  EXPECT_FALSE(space.has(""));
}

TEST_F(Runtime, AVariableKeepsItsIdentityWhateverIsPutInIt) {
  OpCall call({.node = 1}, &space);
  Variable& first = call.ensure_output();
  Variable& second = call.ensure_output(1);
  EXPECT_TRUE(space.has({1, 0}) && space.has({1, 1}));
  EXPECT_FALSE(first.has_value());

  const Tensor low = tensor({2, 2}, {1, 2, 3, 4});
  const Tensor high = tensor({2, 2}, {10, 11, 12, 13});
  EXPECT_EQ(&space.put({1, 0}, low), &first);
  for (const Tensor& value : {low, low, high}) {
    call.ensure_output(1).set(value);
    EXPECT_EQ(second.value().data_as<float>(), value.data_as<float>());
  }
  EXPECT_EQ(&space.get({1, 1}), &second);
  EXPECT_EQ(values_of(first.value()), (Values{1, 2, 3, 4}));
  EXPECT_EQ(values_of(second.value()), (Values{10, 11, 12, 13}));
}

TEST_F(Runtime, EnsuringFindsAVariableThatWasPutFirst) {
  const Variable& put = space.put({119, 1}, square_of(3));
  EXPECT_EQ(&OpCall({.node = 119}, &space).ensure_output(1), &put);
  EXPECT_EQ(values_of(put.value()), Values(4, 3));
}

TEST_F(Runtime, AVariableOwnsOrBorrows) {
  auto owner = std::make_shared<std::array<float, 25>>();
  const std::weak_ptr<void> watcher = owner;
  const View memory = view(owner->data(), {5, 5});
  {
    VariableSpace own;
    own.put("borrowed", Tensor(memory));
    EXPECT_EQ(owner.use_count(), 1);
    own.put("owned", Tensor(memory, std::move(owner)));
    EXPECT_FALSE(watcher.expired());
  }
  EXPECT_TRUE(watcher.expired());
}

TEST_F(Runtime, ACallIsStampedFromAPrototype) {
  const CallPrototype prototype{.node = 119,
                                .inputs = {{12, 3}, {12, 4}},
                                .integers = {17, 119},
                                .reals = {2, -2},
                                .in_place = true};
  OpCall call(prototype);
  EXPECT_TRUE(call.node == 119 && call.in_place && call.width() == 2);
  EXPECT_TRUE(call.inputs == prototype.inputs && call.integers == prototype.integers &&
              call.reals == prototype.reals);
  call.reals.clear();
  EXPECT_EQ(prototype.reals.size(), 2U);

  const OpCall bare({.node = 119, .op = &find_op("solve")});
  EXPECT_EQ(bare.op, &solve_op());
  EXPECT_TRUE(!bare.in_place && bare.width() == 0 && bare.integers.empty() && bare.reals.empty());
}

TEST_F(Runtime, BoundBuffersAreUsedWhereTheyAre) {
  Values host{1, 2, 3, 4, 5, 6};
  const Tensor on_host(view(host.data(), {3, 2}));
  const Tensor on_device = tensor({3, 2}, host);
  OpCall call({.node = 1, .op = &find_op("add")});
  for (const int i : {0, 1}) call.bind_input(i, on_host, on_device);
  EXPECT_EQ(call.width(), 2);
  EXPECT_EQ(call.input(1).data_as<float>(), host.data());
  EXPECT_EQ(call.input(1, true).data_as<float>(), on_device.data_as<float>());

  const Values twice{2, 4, 6, 8, 10, 12};
  const std::vector<Tensor> allocated = call.run(ctx);
  ASSERT_EQ(allocated.size(), 1U);
  EXPECT_EQ(values_of(allocated[0]), twice);

  const Tensor given = tensor({3, 2}, host);
  call.bind_output(0, given);
  EXPECT_EQ(call.run(ctx).at(0).data_as<float>(), given.data_as<float>());
  EXPECT_EQ(values_of(given), twice);
}

TEST_F(Runtime, NodesFeedEachOther) {
  const Tensor a = tensor({2, 2}, {0, 2, 4, 0});
  space.put(-1, a);
  space.put("b", tensor({2, 2}, {1, 2, 3, 4}));
  OpCall({.node = 1, .op = &find_op("inverse"), .inputs = {-1}, .in_place = true}, &space).run(ctx);
  EXPECT_EQ(space.get(1).value().data_as<float>(), a.data_as<float>());

  // alpha = 4, and the second factor is transposed.
  OpCall product(
      {.node = 2, .op = &find_op("matmul"), .inputs = {1, "b"}, .integers = {0, 1}, .reals = {4}},
      &space);
  product.run(ctx);
  EXPECT_EQ(values_of(space.get(2).value()), (Values{2, 4, 2, 6}));
  product.reals.push_back(10);
  product.run(ctx);
  EXPECT_EQ(values_of(space.get(2).value()), (Values{22, 44, 22, 66}));

  const CallPrototype sums{.node = 3,
                           .op = &find_op("sum"),
                           .inputs = {2},
                           .integers = {1},
                           .named = {{"axis", Shape{0}}}};
  const Tensor total = OpCall(sums, &space).run(ctx).at(0);
  EXPECT_EQ(total.shape(), (Shape{1, 2}));
  EXPECT_EQ(values_of(total), (Values{44, 110}));
}

TEST_F(Runtime, OutputsSurviveAFailedMatrix) {
  space.put("a", tensor({2, 1, 1}, {0, 4}));
  OpCall call({.node = 1, .op = &find_op("inverse"), .inputs = {"a"}}, &space);
  EXPECT_THROW(call.run(ctx), NumericalError);
  EXPECT_EQ(values_of(space.get(1).value())[1], 0.25);
}

TEST_F(Runtime, MistakesAreNamed) {
  space.put("a", square_of(1));
  space.ensure("empty");
  const Op* const matmul = &find_op("matmul");
  const auto running = [&](const CallPrototype& prototype) {
    return [this, prototype] { OpCall(prototype, &space).run(ctx); };
  };
  EXPECT_TRUE(refuses(running({.node = 4}), "node 4: it has no op"));
  EXPECT_TRUE(refuses([] { find_op("invert"); }, "there is no op 'invert'"));
  EXPECT_TRUE(refuses(running({.op = matmul, .inputs = {"a"}}), "but got 1"));
  EXPECT_TRUE(
      refuses(running({.op = matmul, .inputs = {"a", {7, 1}}}), "there is no variable (7, 1)"));
  EXPECT_TRUE(refuses(running({.op = matmul, .inputs = {"a", "empty"}}), "'empty' has no value"));
  EXPECT_TRUE(refuses(running({.op = matmul, .reals = {1, 0, 3}}),
                      "2 integer and 2 real arguments, but got 0 and 3"));
  EXPECT_TRUE(
      refuses(running({.op = matmul, .inputs = {"a", "a"}, .integers = {9}}), "must be one of"));
  EXPECT_TRUE(refuses(running({.op = matmul, .inputs = {"a", "a"}, .in_place = true}),
                      "cannot work in place"));
  EXPECT_TRUE(refuses([] { VariableId(static_cast<const char*>(nullptr)); }, "null pointer"));

  OpCall call({.op = matmul});
  call.bind_input(1, square_of(1));
  EXPECT_TRUE(refuses([&] { call.run(ctx); }, "input 0 was neither picked nor bound"));
  call.inputs = {"a"};
  EXPECT_TRUE(refuses([&] { call.run(ctx); }, "has no space"));
  call.bind_input(0, square_of(1));
  call.bind_output(1, square_of(1));
  EXPECT_TRUE(refuses([&] { call.run(ctx); }, "bound past"));
  EXPECT_TRUE(refuses([&] { call.bind_input(-1, square_of(1)); }, "operand -1"));
  EXPECT_FALSE(space.has(0));
}

}  // namespace
}  // namespace shoal::test
