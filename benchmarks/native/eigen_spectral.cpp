#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "benchmarks/spectral/problem.hpp"

namespace race::native {
namespace {

using Batch = Factorings<double, double>;

template <int Size>
void decompose(const Batch& batch) {
  using Matrix = Eigen::Matrix<double, Size, Size>;
  const int n = batch.n;
  const auto for_each = [&](const auto& work) {
    for (std::int64_t i = 0; i < batch.count; ++i) {
      const Batch one = batch[i];
      work(Eigen::Map<const Matrix>(one.a, n, n), Eigen::Map<Matrix>(one.left, n, n),
           Eigen::Map<Eigen::Matrix<double, Size, 1>>(one.values, n),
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
    for_each([&](const auto& a, auto u, auto s, auto vh) {
      if (!has_vectors) {
        s = alone.compute(a).singularValues();
        return;
      }
      s = solver.compute(a).singularValues();
      u = solver.matrixU();
      vh = solver.matrixV().transpose();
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

void decompose_with_eigen(const Batch& batch) { decompose_at_best_size<RACE_FIXED_SIZES>(batch); }

}  // namespace race::native
