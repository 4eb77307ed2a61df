// What holds for all decompositions alike: statuses, bits, strides and empty matrices.

#include <algorithm>
#include <cmath>

#include "tests/spectral/support.hpp"

namespace shoal::test {
namespace {

std::array<const Op*, 7> decompositions() {
  return {&eigh_op(),    &eigvalsh_op(), &qr_op(),          &svd_op(),
          &svdvals_op(), &lstsq_op(),    &lstsq_vector_op()};
}

bool is_hermitian(const Op& op) { return op.inputs[0].axes == "nn"; }

Size size_for(const Op& op, Size size) { return is_hermitian(op) ? Size{size.n, size.n} : size; }

/// Tells the two zeros apart.
bool is_identical(const Array& a, const Array& b) {
  return std::ranges::equal(a.values(), b.values(), [](Scalar x, Scalar y) {
    return x == y && std::signbit(x.real()) == std::signbit(y.real()) &&
           std::signbit(x.imag()) == std::signbit(y.imag());
  });
}

class Promises : public DecompositionTest {
 protected:
  std::vector<Array> inputs_around(const Op& op, const Array& a) {
    if (op.inputs.size() == 1) return {a};
    const Array b = random().uniform({a.count(), a.rows(), std::ssize(op.inputs[1].axes)});
    return {a, b.rounded(dtype())};
  }
};
SHOAL_TEST_ON_EVERY_TARGET(Promises);

TEST_P(Promises, BitsDoNotDependOnNeighbours) {
  if (!is_own_kernel()) GTEST_SKIP() << "libraries promise accuracy only";
  for (const Op* op : decompositions()) {
    for (const Size size : {Size{3, 3}, Size{5, 8}, Size{14, 11}}) {
      const std::vector<Array> inputs = inputs_around(*op, hard_matrices(size_for(*op, size)));
      const Results together = call(*op, inputs, default_options(*op));
      // Each matrix among others, and then one with no company.
      std::vector<Index> order = random().shuffled_indices(inputs[0].count());
      for (int turn = 0; turn < 2; ++turn, order.resize(1)) {
        std::vector<Array> chosen = inputs;
        for (Array& input : chosen) input = input.select(order);
        const Results moved = call(*op, chosen, default_options(*op));
        for (std::size_t i = 0; i < moved.outputs.size(); ++i) {
          EXPECT_TRUE(is_identical(moved.outputs[i], together.outputs[i].select(order)))
              << op->name << ", " << size << ", " << op->outputs[i].name;
        }
      }
    }
  }
}

TEST_P(Promises, AnyStridesGiveTheSameResults) {
  for (const Op* op : decompositions()) {
    for (const Size size : share_of<std::vector<Size>>({{2, 2}, {3, 4}, {9, 4}, {19, 18}})) {
      const Index count = size.m < 9 ? 35 : 3;
      const std::vector<Array> inputs =
          inputs_around(*op, easy_matrices(count, size_for(*op, size)));
      const Results expected = call(*op, inputs, default_options(*op));
      for (const Arrangement arrangement : kArrangements) {
        const Results results = call(*op, inputs, default_options(*op), arrangement);
        for (std::size_t i = 0; i < results.outputs.size(); ++i) {
          EXPECT_TRUE(same_bits(results.outputs[i], expected.outputs[i]))
              << op->name << ", " << size << ", " << arrangement;
        }
      }
    }
  }
}

TEST_P(Promises, LargeMatricesTakeAnyStridesToo) {
  for (const Op* op : {&eigh_op(), &qr_op(), &lstsq_op()}) {
    const std::vector<Array> inputs = inputs_around(*op, easy_matrices(2, size_for(*op, {97, 99})));
    const Results expected = call(*op, inputs, default_options(*op));
    for (const Arrangement arrangement : share_of(kArrangements)) {
      const Results results = call(*op, inputs, default_options(*op), arrangement);
      for (std::size_t i = 0; i < results.outputs.size(); ++i) {
        const Array last = expected.outputs[i].matrix(1);
        EXPECT_LE(distance(results.outputs[i].matrix(1), last),
                  std::sqrt(epsilon(dtype())) * (1 + norm(last)))
            << op->name << ", " << arrangement;
      }
    }
  }
}

TEST_P(Promises, ANonFiniteMatrixFailsAlone) {
  for (const Op* op : decompositions()) {
    for (const Size size : {Size{2, 2}, Size{7, 10}, Size{98, 97}}) {
      std::vector<Array> inputs = inputs_around(*op, easy_matrices(4, size_for(*op, size)));
      const Results clean = call(*op, inputs, default_options(*op));
      inputs[0](0, 0, 1) = kNaN;
      // In b, if there is one.
      inputs.back().set_matrix(2, filled({inputs.back().rows(), inputs.back().columns()}, 1));
      inputs.back()(1, 0, 2) = kInfinity;
      const Results results = call(*op, inputs, default_options(*op));
      SCOPED_TRACE(testing::Message() << op->name << ", " << size);
      EXPECT_EQ(results.statuses, Statuses({0, Status::non_finite, Status::non_finite, 0}));
      for (std::size_t i = 0; i < results.outputs.size(); ++i) {
        const Array failed = results.outputs[i].select({1, 2});
        const bool is_rank = op->outputs[i].name == "rank";
        EXPECT_TRUE(std::ranges::all_of(failed.values(), [&](Scalar value) {
          return is_rank ? value == 0.0 : std::isnan(value.real());
        }));
        if (!is_own_kernel() && !is_simulated()) continue;  // Libraries promise accuracy only.
        EXPECT_TRUE(same_bits(results.outputs[i].select({0, 3}), clean.outputs[i].select({0, 3})));
      }
    }
  }
}

TEST_P(Promises, AResultOutOfRangeIsReported) {
  const Array a = filled({1, 3, 3}, 3 / smallest(dtype()));
  for (const Op* op : decompositions()) {
    EXPECT_EQ(call(*op, inputs_around(*op, a), default_options(*op)).statuses,
              Statuses{Status::non_finite})
        << op->name;
  }
}

TEST_P(Promises, WithoutAStatusAFailureThrows) {
  const Array a = stack({identity(2), matrix({{kNaN, 0.1}, {0.1, 1}})});
  try {
    eigh(ctx(), operand(a).view());
    ADD_FAILURE() << "nothing was thrown";
  } catch (const NumericalError& error) {
    EXPECT_EQ(error.failures().count(), 1);
    EXPECT_EQ(error.failures().first()[0], (Failure{1, Status::non_finite}));
  }
}

TEST_P(Promises, EmptyMatricesWork) {
  for (const Op* op : decompositions()) {
    EXPECT_TRUE(
        call(*op, inputs_around(*op, Array({0, 3, 3})), default_options(*op)).statuses.empty());
    EXPECT_EQ(call(*op, inputs_around(*op, Array({2, 0, 0})), default_options(*op)).statuses,
              Statuses(2));
  }
  for (const Index m : {3, 200}) {
    const Array tall({1, m, 0});
    const Array wide({1, 0, m});
    const Array unit = stack({identity(m)});
    EXPECT_TRUE(is_near(call(svd_op(), {tall}, default_options(svd_op())).outputs[0], unit));
    EXPECT_TRUE(is_near(call(svd_op(), {wide}, default_options(svd_op())).outputs[2], unit));
    const Options complete = to_options(QrOptions{.mode = QrMode::complete});
    EXPECT_TRUE(is_near(call(qr_op(), {tall}, complete).outputs[0], unit));
    const Options usual = default_options(lstsq_op());
    const Results unfitted = call(lstsq_op(), {tall, filled({1, m, 2}, 2)}, usual);
    EXPECT_TRUE(is_near(unfitted.outputs[1], filled({1, 2, 1}, 4.0 * m)));
    EXPECT_TRUE(
        is_near(call(lstsq_op(), {wide, Array({1, 0, 2})}, usual).outputs[0], Array({1, m, 2})));
    const Results no_sides = call(lstsq_op(), {unit, Array({1, m, 0})}, usual);
    EXPECT_EQ(no_sides.outputs[2](0, 0).real(), m);
  }
}

TEST_P(Promises, ABatchMayExceedOneCallOfALibrary) {
  constexpr Index kCount = 16400;
  if (dtype() != DType::float32 && is_simulated()) GTEST_SKIP() << "one dtype is slow enough";
  Array a({kCount, 2, 2});
  Array values({kCount, 2, 1});
  for (Index i = 0; i < kCount; ++i) a(0, 0, i) = values(1, 0, i) = static_cast<double>(i);
  const Results results = call(eigvalsh_op(), {a}, default_options(eigvalsh_op()));
  EXPECT_TRUE(is_near(results.outputs[0], values, 4 * epsilon(dtype())));
}

}  // namespace
}  // namespace shoal::test
