// Interleaved batches that are long enough to move in runs of several cache lines.

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <vector>

#include "shoal/shoal.hpp"
#include "tests/support/fixture.hpp"

namespace shoal::test {
namespace {

/// An element of `count` matrices lies `pitch` from the next element.
struct Batch {
  Index count;
  Index pitch;
};

/// Whole runs and then a part of one, which is less than a slice in the first batch and more in the
/// second. The second's pitch puts all the runs in the same cache sets.
constexpr std::array<Batch, 2> kBatches{{{133, 133}, {141, 1024}}};

class Interleaved : public OpTest {
 protected:
  void SetUp() override {
    if (tests_cuda()) GTEST_SKIP() << "a GPU has no runs";
  }

  Tensor uniform(const Shape& shape) {
    Tensor values(ctx(), dtype(), shape);
    random_uniform(ctx(), values, {.seed = ++seed_});
    return values;
  }

  /// Expects the bits that row-major operands give, and returns the outputs. They start as `old`.
  std::vector<Tensor> expect_alike(const Op& op, const std::vector<ConstView>& inputs,
                                   const Options& options, Index pitch,
                                   const Tensor* old = nullptr) {
    std::vector<Tensor> expected = old != nullptr
                                       ? std::vector{Tensor(ctx(), dtype(), old->shape())}
                                       : allocate_outputs(ctx(), op, inputs, options);
    for (const Tensor& output : expected) {
      old != nullptr ? copy(ctx(), *old, output) : fill(ctx(), output, 0);
    }
    std::vector<Tensor> memory;
    const auto interleave = [&](const ConstView& values) {
      Strides strides{1, pitch};
      if (values.rank() == 3) strides.push_back(pitch * values.shape()[1]);
      const Index count = values.shape()[0];
      const Index span = (values.count() / count - 1) * pitch + count;
      memory.push_back(fenced_bytes(ctx(), span * static_cast<Index>(size_of(values.dtype()))));
      const View view(memory.back().view().data(), values.dtype(), {values.shape(), strides});
      copy(ctx(), values, view);
      return view;
    };
    std::vector<ConstView> given;
    std::vector<View> found;
    std::ranges::transform(inputs, std::back_inserter(given), interleave);
    std::ranges::transform(expected, std::back_inserter(found), interleave);
    apply(ctx(), op, inputs, std::vector<View>(expected.begin(), expected.end()), options);
    apply(ctx(), op, given, found, options);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Tensor packed(ctx(), found[i].dtype(), found[i].shape());
      copy(ctx(), found[i], packed);
      EXPECT_EQ(std::memcmp(packed.view().data(), expected[i].view().data(),
                            packed.count() * size_of(packed.dtype())),
                0)
          << op.name << " of " << to_string(inputs[0].shape()) << " with pitch " << pitch;
    }
    return expected;
  }

 private:
  std::uint64_t seed_ = 0;
};
SHOAL_TEST_ON_EVERY_TARGET(Interleaved);

TEST_P(Interleaved, ProductsHaveTheSameBits) {
  const Scalar alpha(0.75, is_complex(dtype()) ? -1.5 : 0);
  for (const auto [count, pitch] : kBatches) {
    for (const Index n : {2, 5, 12, 19}) {
      const Index m = n == 2 ? n : n - 1;
      const Tensor a = uniform({count, m, n});
      const Tensor old = uniform({count, m, n});
      expect_alike(matmul_op(), {a, uniform({count, n, n})},
                   to_options(MatmulOptions{alpha, 2, Transform::conjugate}), pitch, &old);
      const Tensor x = uniform({count, m});
      const Tensor y = uniform({count, n});
      expect_alike(matvec_op(), {a, y}, to_options(MatvecOptions{}), pitch);
      expect_alike(matvec_op(), {a, x}, to_options(MatvecOptions{alpha, 2, Transform::adjoint}),
                   pitch, &y);
    }
  }
}

TEST_P(Interleaved, FactorisationsHaveTheSameBits) {
  for (const auto [count, pitch] : kBatches) {
    // In lanes, and staged.
    const Index n = pitch == count ? 41 : 13;
    const Tensor a = uniform({count, n, n});
    const Tensor b = uniform({count, n, 2});
    const std::vector lu = expect_alike(lu_op(), {a}, default_options(lu_op()), pitch);
    expect_alike(lu_solve_op(), {lu[0], lu[1], b}, default_options(lu_solve_op()), pitch);

    // Its triangles are those of two different definite matrices.
    fill(ctx(), a.view().with({{count, n}, {n * n, n + 1}}), 2 * n);
    expect_alike(inverse_op(), {a}, default_options(inverse_op()), pitch);
    expect_alike(solve_op(), {a, b}, default_options(solve_op()), pitch);
    for (const bool upper : {false, true}) {
      expect_alike(cholesky_op(), {a}, to_options(CholeskyOptions{.upper = upper}), pitch);
      expect_alike(cholesky_solve_op(), {a, b}, to_options(CholeskySolveOptions{.upper = upper}),
                   pitch);
    }
  }
}

TEST_P(Interleaved, LongProductsAreRight) {
  // BLAS gets them from a stand-in for several. A matvec needs none.
  for (const Op* op : {&matmul_op(), &matvec_op()}) {
    const Index k = kLargestOwnProduct + 3;
    const Index columns = op == &matmul_op() ? 2 : 1;
    EXPECT_TRUE(
        solves({.op = op,
                .inputs = {random().uniform({133, 2, k}), random().uniform({133, k, columns})},
                .product = {.transform_a = Transform::conjugate}},
               {{Arrangement::interleaved}}));
  }
}

}  // namespace
}  // namespace shoal::test
