// Compiled once for each RACE_SCALAR.

#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "benchmarks/spectral/problem.hpp"

namespace race::native {
namespace {

using Scalar = RACE_SCALAR;
using Magnitude = Eigen::NumTraits<Scalar>::Real;
using Batch = Factorings<Scalar, Magnitude>;

/// The SVD of R, as JacobiSVD's own preconditioner would have it.
template <int Size, class Svd>
void solve_least_squares(const Batch& batch, Svd& svd) {
  constexpr int kRows = Size == Eigen::Dynamic ? Size : 2 * Size;
  using Tall = Eigen::Matrix<Scalar, kRows, Size>;
  using Side = Eigen::Matrix<Scalar, kRows, 1>;
  const int n = batch.n;
  Eigen::HouseholderQR<Tall> qr(batch.rows(), n);
  Eigen::Matrix<Scalar, Size, Size> r(n, n);
  Side side(batch.rows());
  for (std::int64_t i = 0; i < batch.count; ++i) {
    const Batch one = batch[i];
    qr.compute(Eigen::Map<const Tall>(one.a, one.rows(), n));
    side = Eigen::Map<const Side>(one.right, one.rows());
    side.applyOnTheLeft(qr.householderQ().adjoint());
    r = qr.matrixQR().topRows(n).template triangularView<Eigen::Upper>();
    Eigen::Map<Eigen::Matrix<Scalar, Size, 1>>(one.left, n) = svd.compute(r).solve(side.head(n));
    Eigen::Map<Eigen::Matrix<Magnitude, Size, 1>>(one.values, n) = svd.singularValues();
  }
}

template <int Size>
void decompose(const Batch& batch) {
  using Matrix = Eigen::Matrix<Scalar, Size, Size>;
  const int n = batch.n;
  const auto for_each = [&](const auto& work) {
    for (std::int64_t i = 0; i < batch.count; ++i) {
      const Batch one = batch[i];
      work(Eigen::Map<const Matrix>(one.a, n, n), Eigen::Map<Matrix>(one.left, n, n),
           Eigen::Map<Eigen::Matrix<Magnitude, Size, 1>>(one.values, n),
           Eigen::Map<Matrix>(one.right, n, n));
    }
  };
  const bool has_vectors = batch.has_vectors();
  if (batch.is_hermitian()) {
    Eigen::SelfAdjointEigenSolver<Matrix> solver(n);
    for_each([&](const auto& a, auto vectors, auto values, const auto&) {
      solver.compute(a, has_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
      values = solver.eigenvalues();
      if (has_vectors) vectors = solver.eigenvectors();
    });
  } else if (batch.op == Decomposition::qr) {
    Eigen::HouseholderQR<Matrix> solver(n, n);
    for_each([&](const auto& a, auto q, const auto&, auto r) {
      q = solver.compute(a).householderQ();
      r = solver.matrixQR().template triangularView<Eigen::Upper>();
    });
  } else {
    // BDCSVD calls this below n = 16. Above that it is LAPACK's gesdd, which races too.
    constexpr int kPlain = Eigen::NoQRPreconditioner;
#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
    Eigen::JacobiSVD<Matrix, kPlain | Eigen::ComputeFullU | Eigen::ComputeFullV> solver(n, n);
    Eigen::JacobiSVD<Matrix, kPlain> alone(n, n);
#else
    Eigen::JacobiSVD<Matrix, kPlain> solver(n, n, Eigen::ComputeFullU | Eigen::ComputeFullV);
    Eigen::JacobiSVD<Matrix, kPlain> alone(n, n, 0);
#endif
    if (batch.solves()) return solve_least_squares<Size>(batch, solver);
    for_each([&](const auto& a, auto u, auto s, auto vh) {
      if (!has_vectors) {
        s = alone.compute(a).singularValues();
        return;
      }
      s = solver.compute(a).singularValues();
      u = solver.matrixU();
      vh = solver.matrixV().adjoint();
    });
  }
}

template <int... Sizes>
void decompose_at_best_size(const Batch& batch) {
  if (!((batch.n == Sizes && (decompose<Sizes>(batch), true)) || ...)) {
    decompose<Eigen::Dynamic>(batch);
  }
}

}  // namespace

template <class T, class Real>
void decompose_with_eigen(const Factorings<T, Real>& batch) {
  decompose_at_best_size<RACE_FIXED_SIZES>(batch);
}

template void decompose_with_eigen(const Batch&);

}  // namespace race::native
