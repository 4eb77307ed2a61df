// LAPACK's test ratios, on every kernel.

#include <algorithm>
#include <cmath>

#include "tests/spectral/support.hpp"

namespace shoal::test {
namespace {

using Ratios = DecompositionTest;
SHOAL_TEST_ON_EVERY_TARGET(Ratios);

constexpr std::array<Size, 19> kSizes{{{1, 1},
                                       {2, 2},
                                       {3, 3},
                                       {4, 4},
                                       {1, 5},
                                       {5, 1},
                                       {3, 2},
                                       {2, 3},
                                       {7, 7},
                                       {8, 5},
                                       {6, 9},
                                       {13, 13},
                                       {22, 17},
                                       {15, 32},
                                       {33, 33},
                                       {70, 3},
                                       {40, 54},
                                       {128, 97},
                                       {98, 101}}};

bool is_real_and_sorted(const Array& values, double direction) {
  const auto is_real = [](Scalar value) { return value.imag() == 0; };
  return std::ranges::all_of(values.values(), is_real) &&
         std::ranges::is_sorted(values.values(), {},
                                [&](Scalar v) { return direction * v.real(); });
}

/// How far two sets of values of `a` are apart, as a ratio.
double disagreement(const Array& a, const Array& one, const Array& other, DType dtype) {
  const double error = distance(one.transposed(), other.transposed());
  return error == 0 ? 0 : error / norm(a) / (std::max(a.rows(), a.columns()) * epsilon(dtype));
}

TEST_P(Ratios, OfEigh) {
  for (const Index n : {1, 2, 3, 4, 5, 8, 9, 16, 22, 33, 54, 80, 130}) {
    const Array all = hard_matrices({n, n}, true);
    const Options options = to_options(EighOptions{.upper = n % 2 == 1});
    const Results results = call(eigh_op(), {all}, options);
    const Results alone = call(eigvalsh_op(), {all}, options);
    for (Index i = 0; i < all.count(); ++i) {
      SCOPED_TRACE(testing::Message() << "n = " << n << ", matrix " << i);
      const Array a = all.matrix(i);
      const Array values = results.outputs[0].matrix(i);
      const Array vectors = results.outputs[1].matrix(i);
      EXPECT_EQ(results.statuses[i], Status::ok);
      EXPECT_TRUE(is_real_and_sorted(values, 1));
      const Array rebuilt = multiply(times_diagonal(vectors, values), adjoint(vectors));
      EXPECT_LT(residual_ratio(a, rebuilt, dtype()), kRatioLimit);
      EXPECT_LT(orthogonality_ratio(vectors, dtype()), kRatioLimit);
      EXPECT_LT(disagreement(a, values, alone.outputs[0].matrix(i), dtype()), kRatioLimit);
    }
  }
}

TEST_P(Ratios, OfQr) {
  for (const Size size : kSizes) {
    const Array all = hard_matrices(size);
    const auto mode = size.n % 2 == 0 || size.m == 70 ? QrMode::complete : QrMode::reduced;
    const Results results = call(qr_op(), {all}, to_options(QrOptions{.mode = mode}));
    const Results alone = call(qr_op(), {all}, to_options(QrOptions{.mode = QrMode::r}));
    const Index order = std::min(size.m, size.n);
    EXPECT_EQ(results.outputs[0].columns(), mode == QrMode::complete ? size.m : order);
    EXPECT_EQ(alone.outputs[0].columns(), 0);
    for (Index i = 0; i < all.count(); ++i) {
      SCOPED_TRACE(testing::Message() << size << ", matrix " << i);
      const Array a = all.matrix(i);
      const Array q = results.outputs[0].matrix(i);
      const Array r = results.outputs[1].matrix(i);
      EXPECT_EQ(results.statuses[i], Status::ok);
      EXPECT_LT(residual_ratio(a, multiply(q, r), dtype()), kRatioLimit);
      EXPECT_LT(orthogonality_ratio(q, dtype()), kRatioLimit);
      // Without a full rank r is not unique, and two kernels may differ.
      if (i == 0 && all.count() > 8) {
        EXPECT_LT(residual_ratio(top_rows(r, order), alone.outputs[1].matrix(i), dtype()),
                  kRatioLimit);
      }
      for (Index col = 0; col < order; ++col) {
        ASSERT_EQ(r(col, col).imag(), 0);
        for (Index row = col + 1; row < r.rows(); ++row) ASSERT_EQ(r(row, col), Scalar(0));
      }
    }
  }
}

TEST_P(Ratios, OfSvd) {
  bool full = false;
  for (const Size size : kSizes) {
    const Array all = hard_matrices(size);
    full = size.m > 90 ? is_single(dtype()) : !full;
    const Results results = call(svd_op(), {all}, to_options(SvdOptions{.full_matrices = full}));
    const Results alone = call(svdvals_op(), {all}, {});
    const Index order = std::min(size.m, size.n);
    EXPECT_EQ(results.outputs[0].columns(), full ? size.m : order);
    EXPECT_EQ(results.outputs[2].rows(), full ? size.n : order);
    for (Index i = 0; i < all.count(); ++i) {
      SCOPED_TRACE(testing::Message() << size << ", matrix " << i);
      const Array a = all.matrix(i);
      const Array u = results.outputs[0].matrix(i);
      const Array s = results.outputs[1].matrix(i);
      const Array vh = results.outputs[2].matrix(i);
      EXPECT_EQ(results.statuses[i], Status::ok);
      EXPECT_TRUE(is_real_and_sorted(s, -1));
      EXPECT_GE(s(order - 1, 0).real(), 0);
      const Array rebuilt = multiply(times_diagonal(u, s), top_rows(vh, order));
      EXPECT_LT(residual_ratio(a, rebuilt, dtype()), kRatioLimit);
      EXPECT_LT(orthogonality_ratio(u, dtype()), kRatioLimit);
      EXPECT_LT(orthogonality_ratio(adjoint(vh), dtype()), kRatioLimit);
      EXPECT_LT(disagreement(a, s, alone.outputs[0].matrix(i), dtype()), kRatioLimit);
    }
  }
}

/// The residual is orthogonal to the columns of a, as in LAPACK's qrt17.
TEST_P(Ratios, OfLstsqOnHardMatrices) {
  for (const Size size : share_of<std::vector<Size>>(
           {{2, 2}, {8, 5}, {6, 9}, {13, 13}, {22, 17}, {15, 32}, {70, 3}, {128, 17}})) {
    const Array all = hard_matrices(size);
    std::vector<double> scales;
    std::vector<Array> sides;
    for (Index i = 0; i < all.count(); ++i) {
      scales.push_back(norm(all.matrix(i)) == 0 ? 1 : norm(all.matrix(i)));
      sides.push_back(random().uniform({size.m, 3}).scaled(scales.back()).rounded(dtype()));
    }
    const Results results = call(lstsq_op(), {all, stack(sides)}, default_options(lstsq_op()));
    const Results alone = call(svdvals_op(), {all}, {});
    for (Index i = 0; i < all.count(); ++i) {
      SCOPED_TRACE(testing::Message() << size << ", matrix " << i);
      const Array a = all.matrix(i).scaled(1 / scales[i]);
      const Array b = sides[i].scaled(1 / scales[i]);
      const Array x = results.outputs[0].matrix(i);
      const double unit = std::max(size.m, size.n) * epsilon(dtype()) * (norm(b) + norm(x));
      EXPECT_EQ(results.statuses[i], Status::ok);
      EXPECT_LT(distance(multiply(adjoint(a), multiply(a, x)), multiply(adjoint(a), b)) / unit,
                kRatioLimit);
      EXPECT_LT(disagreement(all.matrix(i), results.outputs[3].matrix(i),
                             alone.outputs[0].matrix(i), dtype()),
                kRatioLimit);
    }
  }
}

/// b = a x + r, where x is in the row space of a and r is orthogonal to its columns. So x is the
/// answer, which a's small condition number lets us compare directly.
TEST_P(Ratios, OfLstsq) {
  std::vector<std::pair<Size, Index>> cases;
  for (const Size size : share_of(kSizes)) cases.emplace_back(size, 3);
  // So many right-hand sides send small matrices to LAPACK's SVD, unless they need scaling. Columns
  // of 256 are padded.
  if (!tests_cuda()) cases.insert(cases.end(), {{{256, 5}, 145}, {{5, 256}, 145}});
  for (const auto& [size, sides] : cases) {
    const Index order = std::min(size.m, size.n);
    for (const Index rank : {order, (order + 1) / 2}) {
      SCOPED_TRACE(testing::Message() << size << ", rank " << rank);
      std::vector<double> values(order);
      std::fill_n(values.begin(), rank, 2.0);
      const Array a = with_spectrum(size, values);
      const Array x = multiply(adjoint(a), random().uniform({size.m, sides}));
      const Array fitted = multiply(a, x);
      const Array noise = random().uniform({size.m, sides});
      const Array projected = multiply(a, multiply(adjoint(a), noise)).scaled(0.25);
      Array b = fitted;
      std::vector<Scalar> squares(sides);
      for (Index i = 0; i < size.m; ++i) {
        for (Index j = 0; j < sides; ++j) {
          b(i, j) += noise(i, j) - projected(i, j);
          squares[j] += std::norm(noise(i, j) - projected(i, j));
        }
      }
      const double low = std::pow(smallest(dtype()), 0.75);
      const std::array<std::array<double, 2>, 4> scales{
          {{1, 1}, {low, low}, {1 / low, 1}, {1 / low, 1 / low}}};
      std::vector<Array> all_a;
      std::vector<Array> all_b;
      for (const auto [of_a, of_b] : scales) {
        all_a.push_back(a.scaled(of_a));
        all_b.push_back(b.scaled(of_b));
      }
      const Results results =
          call(lstsq_op(), {stack(all_a), stack(all_b)}, to_options(LstsqOptions{.rcond = 1e-3}));
      const double unit = std::max(size.m, size.n) * epsilon(dtype());
      for (Index i = 0; i < std::ssize(scales); ++i) {
        const auto [of_a, of_b] = scales[i];
        EXPECT_EQ(results.statuses[i], Status::ok);
        EXPECT_LT(distance(results.outputs[0].matrix(i).scaled(of_a / of_b), x) / (unit * norm(b)),
                  kRatioLimit);
        EXPECT_EQ(results.outputs[2](0, 0, i).real(), rank);
        EXPECT_LT(std::abs(results.outputs[3](rank - 1, 0, i) / of_a - 2.0) / unit, kRatioLimit);
      }
      EXPECT_LT(distance(results.outputs[1].matrix(0), column(squares)) / (unit * norm(b)),
                kRatioLimit);
    }
  }
}

}  // namespace
}  // namespace shoal::test
