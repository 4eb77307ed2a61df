// What every op gets from its description: checks, messages, allocation and calls by name.

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

/// Refused calls must write nothing, so all operands come from memory that is checked afterwards.
class Refusal : public testing::Test {
 protected:
  Context& ctx() { return ctx_; }

  View fresh(const Shape& shape, DType dtype = DType::float64) {
    return {next(), dtype, Layout(shape)};
  }
  View fresh(const Shape& shape, const Strides& strides) { return view(next(), shape, strides); }

  void TearDown() override { EXPECT_EQ(std::ranges::count(memory_, 1.0), std::ssize(memory_)); }

 private:
  double* next() { return &memory_.at(100 * ++used_); }

  Context ctx_;
  std::vector<double> memory_ = std::vector<double>(4000, 1);
  std::size_t used_ = 0;
};

TEST_F(Refusal, OfShapes) {
  const View a = fresh({5, 3, 3});
  EXPECT_TRUE(
      refuses([&] { solve(ctx(), a, fresh({5, 4, 1})); },
              "shoal::solve: b has shape (5, 4, 1), but a is (5, 3, 3), so b needs 3 rows"));
  EXPECT_TRUE(refuses([&] { solve_vector(ctx(), a, fresh({5, 3, 1})); }, "3 elements per vector"));
  EXPECT_TRUE(
      refuses([&] { solve(ctx(), a, fresh({3})); }, "b has shape (3,), but needs at least 2 axes"));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), fresh({5, 3, 2})); },
                      "(5, 3, 2), but its matrices must be square"));
  EXPECT_TRUE(
      refuses([&] { matmul(ctx(), a, fresh({4, 3, 3})); }, "(5,) and (4,) do not broadcast"));
  EXPECT_TRUE(refuses([&] { matmul(ctx(), a, fresh({0, 3, 3})); }, "do not broadcast"));
  EXPECT_TRUE(refuses([&] { matmul(ctx(), a, fresh({3, 2}), {.transform_b = Transform::adjoint}); },
                      "b needs 3 columns"));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), a, fresh({1, 3, 3})); },
                      "x has shape (1, 3, 3), but must have shape (5, 3, 3)"));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), a, a, {.status = fresh({4}, DType::int32)}); },
                      "status has shape (4,), but must have shape (5,)"));
}

TEST_F(Refusal, OfDTypes) {
  const View a = fresh({3, 3});
  EXPECT_TRUE(refuses([&] { inverse(ctx(), fresh({3, 3}, DType::int64)); },
                      "a is int64, but must be one of float32, float64, complex64, complex128"));
  EXPECT_TRUE(refuses([&] { solve(ctx(), a, fresh({3, 3}, DType::float32)); },
                      "a is float64 and b is float32"));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), a, fresh({3, 3}, DType::complex64)); },
                      "x is complex64, but must be float64"));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), a, a, {.status = fresh({}, DType::int64)}); },
                      "status is int64, but must be int32"));
}

TEST_F(Refusal, OfPointers) {
  const View x = fresh({3, 3});
  void* const odd = static_cast<std::byte*>(fresh({3, 3}).data()) + 4;
  const View on_gpu(fresh({3, 3}).data(), DType::float64, x.layout(), Device::cuda(0));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), view<double>(nullptr, {3, 3}), x); }, "a null pointer"));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), x, view<double>(nullptr, {3, 3})); }, "a null pointer"));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), View(odd, DType::float64, x.layout()), x); },
                      "not a multiple of 8"));
  EXPECT_TRUE(
      refuses([&] { inverse(ctx(), on_gpu, x); }, "a is on cuda:0, but the context runs on cpu"));
  EXPECT_EQ(inverse(ctx(), view<double>(nullptr, {0, 3, 3})).shape(), (Shape{0, 3, 3}));
}

TEST_F(Refusal, OfOverlap) {
  const View a = fresh({4, 3, 3});
  const View b = fresh({4, 3, 3});
  EXPECT_TRUE(refuses([&] { matmul(ctx(), a, a, a); }, "c overlaps a"));
  EXPECT_TRUE(refuses([&] { matmul(ctx(), a, b, b); }, "c overlaps b"));
  EXPECT_TRUE(refuses([&] { solve(ctx(), a, b, a); }, "x overlaps a"));
  EXPECT_TRUE(refuses([&] { solve(ctx(), a, a, a); }, "x overlaps a"));
  EXPECT_TRUE(refuses([&] { solve(ctx(), a, b.slice(0, 0, 1), b); }, "x overlaps b"));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), a, a.swap_axes(1, 2)); }, "exactly the same elements"));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), a.slice(0, 0, 3), a.slice(0, 1, 4)); }, "x overlaps a"));
  EXPECT_TRUE(
      refuses([&] { inverse(ctx(), a, fresh({4, 3, 3}, {0, 3, 1})); }, "x overlap each other"));
  const View status(b.data(), DType::int32, Layout(Shape{4}));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), a, b, {.status = status}); }, "status overlaps x"));
}

TEST_F(Refusal, OfAWorkspaceThatOverlapsAnOperand) {
  std::vector<double> memory(1 << 16, 1);
  ctx().set_workspace(std::as_writable_bytes(std::span(memory)));
  const View inside = view(&memory[64], {5, 3, 3});
  const View status(&memory[64], DType::int32, Layout(Shape{5}));
  EXPECT_TRUE(
      refuses([&] { inverse(ctx(), inside, fresh({5, 3, 3})); }, "the workspace overlaps a"));
  EXPECT_TRUE(
      refuses([&] { inverse(ctx(), fresh({5, 3, 3}), inside); }, "the workspace overlaps x"));
  EXPECT_TRUE(refuses([&] { inverse(ctx(), fresh({5, 3, 3}), {.status = status}); },
                      "the workspace overlaps status"));
  EXPECT_EQ(std::ranges::count(memory, 1.0), std::ssize(memory));
}

TEST_F(Refusal, OfAScalarThatTheDTypeCannotHold) {
  const Tensor a(ctx(), DType::float32, {3, 3});
  EXPECT_TRUE(
      refuses([&] { matmul(ctx(), a, a, {.alpha = 1e40}); }, "outside the range of float32"));
  EXPECT_TRUE(refuses([&] { matmul(ctx(), a, a, {.alpha = 1e-50}); }, "alpha has magnitude 1e-50"));
}

TEST_F(Refusal, OfOptions) {
  const View a = fresh({3, 3});
  EXPECT_TRUE(refuses([&] { matmul(ctx(), a, a, {.alpha = {1, 2}}); }, "alpha is 1+2j"));
  EXPECT_TRUE(refuses([&] { matmul(ctx(), a, a, {.beta = 1}); }, "beta is not 0"));
  EXPECT_TRUE(refuses([&] { find_op("invert"); }, "no op 'invert'; the ops are inverse, matmul"));

  const Op& op = find_op("matmul");
  Options options = default_options(op);
  EXPECT_TRUE(refuses([&] { set_option(op, options, "gamma", 1); }, "the options are alpha, beta"));
  EXPECT_TRUE(refuses([&] { set_option(op, options, "alpha", "big"); }, "alpha must be a number"));
  EXPECT_TRUE(refuses([&] { set_option(op, options, "transform_a", "T"); },
                      "none, transpose, conjugate, adjoint"));
  EXPECT_TRUE(refuses([&] { set_option(op, options, "transform_a", 1); }, "must be one of"));

  const std::array<ConstView, 2> inputs{a, a};
  EXPECT_TRUE(refuses([&] { shoal::apply(ctx(), op, inputs, Options{}); }, "default_options()"));
  EXPECT_TRUE(refuses([&] { shoal::apply(ctx(), op, {inputs.data(), 1}, options); },
                      "takes 2 inputs, but got 1"));
  EXPECT_TRUE(
      refuses([&] { shoal::apply(ctx(), op, inputs, {}, options); }, "has 1 output, but got 0"));
  options.status = fresh({}, DType::int32);
  EXPECT_TRUE(refuses([&] { shoal::apply(ctx(), op, inputs, options); }, "takes no status"));
}

TEST(ByName, EveryOpIsFoundUnderItsOwnName) {
  EXPECT_EQ(&find_op("solve_vector"), &solve_vector_op());
  for (const Op* op : catalogue()) EXPECT_EQ(&find_op(op->name), op);
}

TEST(ByName, OptionsTakeEffect) {
  Context ctx;
  const std::array<double, 4> a{1, 2, 3, 4};
  const std::array<double, 2> x{1, 10};
  const Op& op = find_op("matvec");
  Options options = default_options(op);
  set_option(op, options, "alpha", 2);
  set_option(op, options, "transform_a", "transpose");
  const std::array inputs{view(a.data(), {2, 2}), view(x.data(), {2})};
  const Tensor y = shoal::apply(ctx, op, inputs, options).at(0);
  EXPECT_EQ(y.at<double>({0}), 62);
  EXPECT_EQ(y.at<double>({1}), 84);
}

TEST(ByName, TryApplyReturnsFailuresInsteadOfThrowing) {
  Context ctx;
  std::array<float, 3> data{2, 0, 4};
  const View x = view(data.data(), {3, 1, 1});
  const ConstView a = x;
  const Failures failures =
      try_apply(ctx, inverse_op(), {&a, 1}, {&x, 1}, default_options(inverse_op()));
  EXPECT_EQ(to_string(failures, 3), "1 of 3 matrices failed: 1 (singular)");
  EXPECT_EQ(data[2], 0.25F);
}

TEST(Failures, AreNumberedInRowMajorOrderWhateverTheLayout) {
  Context ctx;
  const Tensor a(ctx, DType::float64, Layout::column_major({3, 5, 1, 1}));
  std::fill_n(a.data_as<double>(), a.count(), 1);
  a.at<double>({2, 0, 0, 0}) = 0;
  a.at<double>({0, 4, 0, 0}) = 0;
  const std::array inputs{a.const_view()};
  const std::array outputs{a.view()};
  const Failures failures =
      try_apply(ctx, inverse_op(), inputs, outputs, default_options(inverse_op()));
  ASSERT_EQ(failures.count(), 2);
  EXPECT_EQ(failures.first()[0].index, 4);
  EXPECT_EQ(failures.first()[1].index, 10);
}

TEST(Allocating, KeepsTheFirstInputsAxisOrderWithoutItsGaps) {
  using enum Arrangement;
  Context ctx;
  const std::vector<std::array<Arrangement, 2>> cases{
      {row_major, row_major},         {column_major, column_major},
      {interleaved, interleaved},     {interleaved_rows, interleaved_rows},
      {padded_columns, column_major}, {padded_interleaved, interleaved},
      {reversed, row_major},          {repeated_batch, row_major}};
  for (const auto [given, expected] : cases) {
    const Shape shape{2, 5, 3, 3};
    Operand a(ctx, DType::float32, arrange(given, shape), Operand::Role::input);
    a.store(identity(3).broadcast_to({2, 5}).values());
    std::array<float, 12> b{};
    EXPECT_TRUE(inverse(ctx, a.view()).layout() == arrange(expected, shape)) << given;
    EXPECT_TRUE(solve(ctx, a.view(), view(b.data(), {3, 4})).layout() ==
                arrange(expected, {2, 5, 3, 4}))
        << given;
    EXPECT_TRUE(matvec(ctx, a.view(), view(b.data(), {3})).layout() ==
                arrange(expected, {2, 5, 3}, 1))
        << given;
  }
}

}  // namespace
}  // namespace shoal::test
