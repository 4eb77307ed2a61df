// Several threads, each with a context of its own, run every op at once.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <barrier>
#include <cmath>
#include <complex>
#include <cstdint>
#include <span>
#include <thread>
#include <vector>

#include "shoal/shoal.hpp"

namespace shoal::test {
namespace {

/// The threads that each caller's context may use. They differ, since BLAS keeps one such setting.
constexpr std::array kThreads{1, 2, 3};
constexpr int kCallers = kThreads.size();

struct Case {
  const Op* op;
  DType dtype;
  Example example;
};

/// Definite, with eigenvalues well apart, so that every op succeeds and is well conditioned.
void make_definite(Context& ctx, const View& matrices) {
  const std::int64_t n = matrices.shape().back();
  const Tensor diagonal(ctx, matrices.dtype(), Shape{n, n});
  fill(ctx, diagonal, 0);
  linspace(ctx, diagonal.view().with(Layout({n}, {n + 1})), 0.5, 1.5);
  multiply(ctx, matrices, 0.25 / static_cast<double>(n), matrices);
  add(ctx, matrices, diagonal, matrices);
}

/// Each seed gives other values, so that callers who share memory by mistake spoil each other.
std::vector<Tensor> inputs_of(const Case& of, std::uint64_t seed) {
  Context ctx({.threads = 1});
  std::vector<Tensor> inputs;
  for (int i = 0; i < of.example.inputs.size(); ++i) {
    const Shape& shape = of.example.inputs[i];
    const std::span<const DType> own = own_dtypes(*of.op, i, of.example.options);
    const Tensor& input = inputs.emplace_back(ctx, own.empty() ? of.dtype : own[0], shape);
    if (is_floating(input.dtype())) {
      random_uniform(ctx, input.view().with(Layout(Shape{1, shape.count()})),
                     {.seed = 10 * seed + i});
    } else {  // The last row is a valid pivot at every step.
      fill(ctx, input, own.size() == 1 ? shape.back() : static_cast<std::int64_t>(seed) + 1);
    }
    if (i == 0 && of.op->reports_status) make_definite(ctx, input);
  }
  return inputs;
}

using Values = std::vector<std::complex<double>>;

/// All outputs, one after another.
Values results_of(Context& ctx, const Case& of, std::uint64_t seed) {
  const std::vector<Tensor> inputs = inputs_of(of, seed);
  const std::vector<ConstView> views(inputs.begin(), inputs.end());
  Values values;
  for (const Tensor& output : apply(ctx, *of.op, views, of.example.options)) {
    values.resize(values.size() + output.count());
    cast(ctx, output, view(values.data() + values.size() - output.count(), output.shape()));
  }
  return values;
}

/// BLAS, LAPACK and oneDNN promise no bits, so rounding may differ.
bool are_close(const Values& got, const Values& expected) {
  double largest = 0;
  for (const auto value : expected) largest = std::max(largest, std::norm(value));
  return std::ranges::equal(got, expected, [&](auto a, auto b) {
    return std::norm(a - b) <= 1e-8 * largest || (std::isnan(a.real()) && std::isnan(b.real()));
  });
}

/// The callers start each case together, and must get what they get one at a time.
void expect_independence(const std::vector<Case>& cases) {
  std::vector<std::array<Values, kCallers>> results(cases.size());
  std::barrier start(kCallers);
  std::vector<std::jthread> callers;
  callers.reserve(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) {
    callers.emplace_back([&, caller] {
      Context ctx({.threads = kThreads[caller]});
      for (std::size_t i = 0; i < cases.size(); ++i) {
        start.arrive_and_wait();
        EXPECT_NO_THROW(results[i][caller] = results_of(ctx, cases[i], caller));
      }
    });
  }
  callers.clear();
  Context alone({.threads = 1});
  for (std::size_t i = 0; i < cases.size(); ++i) {
    for (int caller = 0; caller < kCallers; ++caller) {
      EXPECT_TRUE(are_close(results[i][caller], results_of(alone, cases[i], caller)))
          << cases[i].op->name << ' ' << to_string(cases[i].example.inputs[0]) << ", on "
          << kThreads[caller] << " threads";
    }
  }
}

DType dtype_for(const Op& op) {
  return std::ranges::count(op.dtypes, DType::float64) > 0 ? DType::float64 : op.dtypes.back();
}

TEST(Concurrency, EveryOpOnItsOwnKernels) {
  std::vector<Case> cases;
  for (const Op* op : catalogue()) {
    cases.push_back({op, dtype_for(*op), example_of(*op, 600, 5)});
    if (op != &conv_op()) cases.push_back({op, dtype_for(*op), example_of(*op, 12, 40)});
  }
  expect_independence(cases);
}

TEST(Concurrency, MatricesThatGoToBlasAndLapack) {
  std::vector<Case> cases;
  for (const Op* op : catalogue()) {
    if (!op->reports_status && !op->accumulates_with) continue;
    // One matrix runs on BLAS's threads, and several on shoal's.
    const bool factors = op == &inverse_op() || op == &solve_vector_op() || op == &cholesky_op();
    for (const int count : {1, 3})
      cases.push_back({op, dtype_for(*op), example_of(*op, count, factors ? 520 : 260)});
  }
  expect_independence(cases);
}

/// With OpenBLAS, a few of these go wrong unless the callers take turns.
TEST(Concurrency, ManyThreadedProducts) {
  expect_independence(
      std::vector<Case>(30, {&matmul_op(), DType::float64, example_of(matmul_op(), 1, 260)}));
}

TEST(Concurrency, ConvolutionsThatGoToOneDnnOrBlas) {
  std::vector<Case> cases;
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const bool last : {false, true}) {
      const Shape x = last ? Shape{4, 20, 20, 48} : Shape{4, 48, 20, 20};
      const Options options = to_options(ConvOptions{.pad = {1}, .channels_last = last});
      cases.insert(cases.end(), 3, {&conv_op(), dtype, {{x, {32, 48, 3, 3}, {32}}, options}});
    }
  }
  expect_independence(cases);
}

}  // namespace
}  // namespace shoal::test
