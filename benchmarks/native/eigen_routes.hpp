#pragma once

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <Eigen/LU>
#include <utility>

#include "benchmarks/problem.hpp"

namespace race::native {

/// Eigen on matrices of N rows, which may be Eigen::Dynamic. Objects are reused between matrices.
template <class T, int N>
struct EigenRoutes {
  using Matrix = Eigen::Matrix<T, N, N>;
  using Vector = Eigen::Matrix<T, N, 1>;

  template <class Dense>
  static auto read(const T* data, const Problem& problem, int columns) {
    return Eigen::Map<const Dense>(data, problem.n, columns);
  }
  template <class Dense>
  static auto write(T* data, const Problem& problem, int columns) {
    return Eigen::Map<Dense>(data, problem.n, columns);
  }

  static void inverse(const Batch<T>& batch) {
    Eigen::PartialPivLU<Matrix> lu(batch.n);
    for (std::int64_t i = 0; i < batch.count; ++i) {
      const auto a = read<Matrix>(batch.a + i * batch.a_size(), batch, batch.n);
      auto x = write<Matrix>(batch.x + i * batch.a_size(), batch, batch.n);
      if constexpr (N == Eigen::Dynamic) {
        // The same steps as a.inverse(), which would allocate.
        x = lu.compute(a).solve(Matrix::Identity(batch.n, batch.n));
      } else {
        x = a.inverse();  // Up to N = 4 this is a closed form, with no pivoting.
      }
    }
  }

  /// Eigen unrolls a solve of fixed size only if it has a single column.
  static void solve_by_column(const Batch<T>& batch) {
    Eigen::PartialPivLU<Matrix> lu(batch.n);
    for (std::int64_t i = 0; i < batch.count; ++i) {
      lu.compute(read<Matrix>(batch.a + i * batch.a_size(), batch, batch.n));
      for (std::int64_t j = i * batch.columns; j < (i + 1) * batch.columns; ++j) {
        write<Vector>(batch.x + j * batch.n, batch, 1) =
            lu.solve(read<Vector>(batch.b + j * batch.n, batch, 1));
      }
    }
  }

  static void solve(const Batch<T>& batch) {
    if constexpr (N == Eigen::Dynamic) {
      if (batch.columns > 1) {
        Eigen::PartialPivLU<Matrix> lu(batch.n);
        for (std::int64_t i = 0; i < batch.count; ++i) {
          lu.compute(read<Matrix>(batch.a + i * batch.a_size(), batch, batch.n));
          write<Matrix>(batch.x + i * batch.x_size(), batch, batch.columns) =
              lu.solve(read<Matrix>(batch.b + i * batch.x_size(), batch, batch.columns));
        }
        return;
      }
    }
    solve_by_column(batch);
  }

  /// In place in the output, by the routine under PartialPivLU, which also gives the exchanges.
  static void lu(const Batch<T>& batch) {
    Eigen::Transpositions<N, N, int> exchanges(batch.n);
    for (std::int64_t i = 0; i < batch.count; ++i) {
      auto x = write<Matrix>(batch.x + i * batch.a_size(), batch, batch.n);
      x = read<Matrix>(batch.a + i * batch.a_size(), batch, batch.n);
      int count = 0;
      Eigen::internal::partial_lu_inplace(x, exchanges, count);
      for (int k = 0; k < x.rows(); ++k) batch.pivots[i * batch.n + k] = exchanges[k] + 1;
    }
  }

  static void lu_solve(const Batch<T>& batch) {
    for (std::int64_t i = 0; i < batch.count; ++i) {
      const auto factors = read<Matrix>(batch.a + i * batch.a_size(), batch, batch.n);
      auto x = write<Vector>(batch.x + i * batch.n, batch, 1);
      x = read<Vector>(batch.b + i * batch.n, batch, 1);
      for (int k = 0; k < x.rows(); ++k) std::swap(x[k], x[batch.pivots[i * batch.n + k] - 1]);
      factors.template triangularView<Eigen::UnitLower>().solveInPlace(x);
      factors.template triangularView<Eigen::Upper>().solveInPlace(x);
    }
  }

  /// Likewise by the routine under LLT, which spares it a norm that nobody asked for.
  static void cholesky(const Batch<T>& batch) {
    for (std::int64_t i = 0; i < batch.count; ++i) {
      auto x = write<Matrix>(batch.x + i * batch.a_size(), batch, batch.n);
      x = read<Matrix>(batch.a + i * batch.a_size(), batch, batch.n);
      Eigen::internal::llt_inplace<T, Eigen::Lower>::blocked(x);
    }
  }

  static void det(const Batch<T>& batch) {
    Eigen::PartialPivLU<Matrix> factors(batch.n);
    for (std::int64_t i = 0; i < batch.count; ++i) {
      const auto a = read<Matrix>(batch.a + i * batch.a_size(), batch, batch.n);
      if constexpr (N == Eigen::Dynamic) {
        batch.x[i] = factors.compute(a).determinant();
      } else {
        batch.x[i] = a.determinant();  // Up to N = 4 this is a closed form too.
      }
    }
  }

  template <class Dense>
  static void multiply(const Batch<T>& batch) {
    for (std::int64_t i = 0; i < batch.count; ++i) {
      const auto a = read<Matrix>(batch.a + i * batch.a_size(), batch, batch.n);
      const auto b = read<Dense>(batch.b + i * batch.x_size(), batch, batch.columns);
      auto x = write<Dense>(batch.x + i * batch.x_size(), batch, batch.columns);
      if constexpr (N == Eigen::Dynamic) {
        x.noalias() = a * b;
      } else {
        x.noalias() = a.lazyProduct(b);
      }
    }
  }
};

template <class T, int N>
void run_eigen_with_size(const Batch<T>& batch) {
  using Routes = EigenRoutes<T, N>;
  switch (batch.operation) {
    case Operation::inverse:
      return Routes::inverse(batch);
    case Operation::solve:
      return Routes::solve(batch);
    case Operation::matmul:
      return Routes::template multiply<typename Routes::Matrix>(batch);
    case Operation::matvec:
      return Routes::template multiply<typename Routes::Vector>(batch);
    case Operation::lu:
      return Routes::lu(batch);
    case Operation::lu_solve:
      return Routes::lu_solve(batch);
    case Operation::cholesky:
      return Routes::cholesky(batch);
    case Operation::det:
      return Routes::det(batch);
  }
}

}  // namespace race::native
