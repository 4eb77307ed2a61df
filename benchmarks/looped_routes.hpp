#pragma once

// One call of BLAS or LAPACK for each matrix.

#include <algorithm>
#include <string>
#include <vector>

#include "benchmarks/contestant.hpp"
#include "benchmarks/library.hpp"

namespace race {

/// Columns of workspace that let getri use its blocked algorithm.
inline constexpr int kLapackBlock = 64;

template <class T>
void looped_getri(const Library& library, const Batch<T>& batch) {
  const auto getrf = library.typed<T>("?getrf_");
  const auto getri = library.typed<T>("?getri_");
  const int* n = &batch.n;
  const int work_size = kLapackBlock * batch.n;
  std::vector<T> work(work_size);
  std::vector<int> pivots(batch.n);
  int info = 0;
  for (std::int64_t i = 0; i < batch.count; ++i) {
    const Batch<T> one = batch.slice(i, i + 1);
    std::copy_n(one.a, one.a_size(), one.x);
    getrf(n, n, one.x, n, pivots.data(), &info);
    getri(n, one.x, n, pivots.data(), work.data(), &work_size, &info);
  }
}

/// Also inverts, by solving for the identity as NumPy does.
template <class T>
void looped_gesv(const Library& library, const Batch<T>& batch) {
  const auto gesv = library.typed<T>("?gesv_");
  const int* n = &batch.n;
  std::vector<T> factors(batch.a_size());
  std::vector<T> identity(batch.a_size());
  for (std::int64_t i = 0; i < batch.n; ++i) identity[i * (batch.n + 1)] = 1;
  std::vector<int> pivots(batch.n);
  int info = 0;
  for (std::int64_t i = 0; i < batch.count; ++i) {
    const Batch<T> one = batch.slice(i, i + 1);
    std::copy_n(one.a, one.a_size(), factors.data());
    std::copy_n(one.operation == Operation::inverse ? identity.data() : one.b, one.x_size(), one.x);
    gesv(n, &batch.columns, factors.data(), n, pivots.data(), one.x, n, &info);
  }
}

template <class T>
void looped_product(const Library& library, const Batch<T>& batch) {
  const auto gemm = library.typed<T>("?gemm_");
  const auto gemv = library.typed<T>("?gemv_");
  const int* n = &batch.n;
  const int step = 1;
  const T alpha = 1;
  const T beta = 0;
  // Fortran takes the length of each text after the other arguments.
  const std::size_t length = 1;
  for (std::int64_t i = 0; i < batch.count; ++i) {
    const Batch<T> one = batch.slice(i, i + 1);
    if (batch.operation == Operation::matvec) {
      gemv("N", n, n, &alpha, one.a, n, one.b, &step, &beta, one.x, &step, length);
    } else {
      gemm("N", "N", n, n, n, &alpha, one.a, n, one.b, n, &beta, one.x, n, length, length);
    }
  }
}

/// lu, cholesky and det.
template <class T>
void looped_factor(const Library& library, const Batch<T>& batch) {
  const auto getrf = library.typed<T>("?getrf_");
  const auto potrf = library.typed<T>("?potrf_");
  const int* n = &batch.n;
  const bool is_det = batch.operation == Operation::det;
  std::vector<T> scratch(batch.a_size());
  int info = 0;
  for (std::int64_t i = 0; i < batch.count; ++i) {
    const Batch<T> one = batch.slice(i, i + 1);
    T* const factors = is_det ? scratch.data() : one.x;
    int* const pivots = is_det ? batch.pivots : one.pivots;
    std::copy_n(one.a, one.a_size(), factors);
    if (batch.operation == Operation::cholesky) {
      potrf("L", n, factors, n, &info, std::size_t{1});
    } else {
      getrf(n, n, factors, n, pivots, &info);
    }
    if (!is_det) continue;
    T product = 1;
    for (int k = 0; k < *n; ++k)
      product *= pivots[k] == k + 1 ? factors[k * (*n + 1)] : -factors[k * (*n + 1)];
    *one.x = product;
  }
}

template <class T>
void looped_getrs(const Library& library, const Batch<T>& batch) {
  const auto getrs = library.typed<T>("?getrs_");
  const int* n = &batch.n;
  int info = 0;
  for (std::int64_t i = 0; i < batch.count; ++i) {
    const Batch<T> one = batch.slice(i, i + 1);
    std::copy_n(one.b, one.x_size(), one.x);
    getrs("N", n, &batch.columns, one.a, n, one.pivots, one.x, n, &info, std::size_t{1});
  }
}

template <class T>
void add_looped_routes(Contestants<T>& field, const Problem& problem, const std::string& name,
                       const Library& library, Kind kind = Kind::ordinary) {
  const auto add = [&](const char* route, auto run) {
    field.push_back({name + " " + route, std::bind_front(run, library), kind});
  };
  switch (problem.operation) {
    case Operation::inverse:
      add("getri", looped_getri<T>);
      [[fallthrough]];
    case Operation::solve:
      return add("gesv", looped_gesv<T>);
    case Operation::matmul:
      return add("gemm", looped_product<T>);
    case Operation::matvec:
      return add("gemv", looped_product<T>);
    case Operation::lu:
    case Operation::det:
      return add("getrf", looped_factor<T>);
    case Operation::cholesky:
      return add("potrf", looped_factor<T>);
    case Operation::lu_solve:
      return add("getrs", looped_getrs<T>);
  }
}

}  // namespace race
