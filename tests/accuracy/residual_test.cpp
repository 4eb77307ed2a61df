// LAPACK's scaled residuals, on the kinds of matrix that its own tests use.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/fixture.hpp"
#include "tests/support/oracle.hpp"

namespace shoal::test {
namespace {

struct Sample {
  std::string kind;
  Array matrix;
  /// Past condition 0.01 / (n eps), singular is a right answer too.
  bool may_be_singular = false;
};

/// (I - 2 v v^H / v^H v) a, for a random v.
Array reflect_rows(Generator& random, Array a) {
  const Array v = random.uniform({a.rows(), 1});
  double square = 0;
  std::vector<Scalar> projection(a.columns());
  for (Index i = 0; i < a.rows(); ++i) {
    square += std::norm(v(i, 0));
    for (Index j = 0; j < a.columns(); ++j) projection[j] += std::conj(v(i, 0)) * a(i, j);
  }
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index j = 0; j < a.columns(); ++j) a(i, j) -= 2 / square * v(i, 0) * projection[j];
  }
  return a;
}

/// All singular values are 1, but for one.
Array with_one_small_singular_value(Generator& random, Index n, double condition) {
  Array a = random.invertible({}, n, 1);
  for (Index j = 0; j < n; ++j) a(0, j) /= condition;
  return reflect_rows(random, a);
}

Array well_conditioned_upper_triangle(Generator& random, Index n) {
  Array a({n, n});
  for (Index i = 0; i < n; ++i) {
    a(i, i) = random.sign() * (1 + std::abs(random.scalar()));
    for (Index j = i + 1; j < n; ++j) a(i, j) = random.scalar() / std::sqrt(n);
  }
  return a;
}

std::vector<Sample> lapack_samples(Generator& random, Index n) {
  const double eps = epsilon(random.dtype());
  const double trusted = 0.01 / (static_cast<double>(n) * eps);
  const double near_underflow = 0.25 * smallest(random.dtype()) / eps;
  Array diagonal_matrix({n, n});
  for (Index i = 0; i < n; ++i) diagonal_matrix(i, i) = random.sign() + random.scalar() / 3.0;

  std::vector<Sample> samples{
      {"diagonal", diagonal_matrix},
      {"upper triangular", well_conditioned_upper_triangle(random, n)},
      {"lower triangular", well_conditioned_upper_triangle(random, n).transposed()},
      {"permutation", random.permutation(n)},
      {"sparse", random.sparse_invertible(n)},
      {"near underflow", random.invertible({}, n, 2).scaled(near_underflow)},
      {"near overflow", random.invertible({}, n, 2).scaled(1 / near_underflow)},
      {"one small singular value", with_one_small_singular_value(random, n, trusted)},
      {"uniform, of unknown condition", random.uniform({n, n}), is_single(random.dtype())}};
  for (const double condition : {2.0, std::sqrt(0.1 / eps), trusted, 0.1 / eps}) {
    samples.push_back({"condition " + std::to_string(condition),
                       random.invertible({}, n, condition), condition > trusted});
  }
  return samples;
}

class Residual : public OpTest {
 protected:
  /// One batch of `repeats` matrices of each kind, through all three ops.
  void sweep(Index n, int repeats) {
    std::vector<Sample> samples;
    std::vector<Array> matrices;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      for (Sample& sample : lapack_samples(random(), n)) {
        matrices.push_back(sample.matrix.rounded(dtype()));
        samples.push_back(std::move(sample));
      }
    }
    const Array a = stack(matrices);
    for (const Op* op : solvers()) {
      Problem problem = random().problem_around(*op, a, 2);
      // A right side in the range of the large singular values has a small solution, which makes
      // the ratio strict: multiplying by an inverse would fail it.
      if (op != &inverse_op()) problem.inputs[1] = multiply(a, problem.inputs[1]).rounded(dtype());
      check(problem, samples);
    }
  }

  void TearDown() override {
    RecordProperty("worst_inverse_ratio", std::to_string(worst_inverse_));
    RecordProperty("worst_solve_ratio", std::to_string(worst_solve_));
  }

 private:
  void check(const Problem& problem, const std::vector<Sample>& samples) {
    const Outcome outcome = run(problem);
    for (Index index = 0; index < std::ssize(samples); ++index) {
      SCOPED_TRACE(testing::Message() << problem << ", " << samples[index].kind);
      Problem one{problem.op, {}, Singular::exact};
      for (const Array& input : problem.inputs) one.inputs.push_back(input.matrix(index));
      Outcome result{outcome.output.matrix(index), {outcome.statuses[index]}};
      if (samples[index].may_be_singular && result.statuses[0] == Status::singular)
        result = run(one);
      EXPECT_EQ(result.statuses[0], Status::ok);

      const bool inverts = problem.op == &inverse_op();
      const double ratio = inverts
                               ? inverse_ratio(one.inputs[0], result.output, dtype())
                               : solve_ratio(one.inputs[0], one.inputs[1], result.output, dtype());
      EXPECT_LT(ratio, kRatioLimit);
      double& worst = inverts ? worst_inverse_ : worst_solve_;
      worst = std::max(worst, ratio);
    }
  }

  double worst_inverse_ = 0;
  double worst_solve_ = 0;
};
SHOAL_TEST_ON_EVERY_TARGET(Residual);

TEST_P(Residual, EverySizeToForty) {
  for (const Index n : share_of(sizes_to(40))) {
    if (!HasFailure()) sweep(n, n <= 12 ? 8 : 2);
  }
}

TEST_P(Residual, MediumSizes) {
  for (const Index n : share_of({47, 54, 63, 64, 65, 89, 100, 128, 129, 191, 257})) sweep(n, 1);
}

TEST_P(Residual, SizesAroundLapacksFirst) {
  for (const Index n : share_of({kLargestOwnFactor, kLargestOwnFactor + 1})) sweep(n, 1);
}

}  // namespace
}  // namespace shoal::test
