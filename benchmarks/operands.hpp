#pragma once

// The problems that the settings ask for, and their data.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "benchmarks/contestant.hpp"
#include "benchmarks/settings.hpp"
#include "shoal/shoal.hpp"

namespace race {

inline Problem problem_of(const Settings& settings, Operation operation, int n) {
  if (operation == Operation::solve) return {operation, n, settings.right_sides};
  return {operation, n, operation == Operation::matvec || operation == Operation::lu_solve ? 1 : n};
}

/// Random operands, made once and enough for every row of one dtype.
template <class T>
class Operands {
 public:
  Operands(shoal::Context& ctx, const Settings& settings) : mebibytes_(settings.mebibytes) {
    std::int64_t elements = 0;
    for (const Operation operation : settings.operations) {
      for (const int n : settings.sizes) {
        const Problem problem = problem_of(settings, operation, n);
        elements = std::max(elements, count_of(problem) * n * std::max(n, problem.columns));
      }
    }
    constexpr std::int64_t kSide = 64;
    const shoal::Shape shape{elements / (kSide * kSide) + 1, kSide, kSide};
    for (std::uint64_t seed = 0; seed < 3; ++seed) {
      const shoal::Tensor& tensor = tensors_.emplace_back(ctx, shoal::kDTypeOf<T>, shape);
      shoal::random_uniform(ctx, tensor, {.seed = seed});
    }
  }

  /// A copy on the context's device.
  Operands(shoal::Context& ctx, const Operands& other) : mebibytes_(other.mebibytes_) {
    for (const shoal::Tensor& tensor : other.tensors_) {
      shoal::copy(ctx, tensor, tensors_.emplace_back(ctx, tensor.dtype(), tensor.shape()));
    }
  }

  [[nodiscard]] Batch<T> batch(const Problem& problem) const {
    return {problem, count_of(problem), data(0), data(1), data(2)};
  }

  /// The same for any problem. The result is valid until the next call.
  [[nodiscard]] Batch<T> prepare(const Problem& problem, Order order) {
    Batch<T> result = batch(problem);
    if (!problem.has_factors()) return result;
    const int n = problem.n;
    const bool dominant =
        problem.operation == Operation::lu_solve || problem.operation == Operation::cholesky;
    if (dominant && order == Order::interleaved)
      throw std::invalid_argument("lu_solve and cholesky race only in rows or columns");
    // A dominant diagonal makes sound factors and definite matrices. Determinants must stay in
    // range.
    const auto scale = static_cast<decltype(std::real(T{}))>(
        dominant ? 1.0 / n : std::sqrt((kIsComplex<T> ? 4.0 : 8.0) / n));
    if (tensors_.size() == 3)
      tensors_.emplace_back(shoal::Context(), shoal::kDTypeOf<T>, tensors_[0].shape());
    T* const a = data(3);
    std::transform(result.a, result.a + result.count * result.a_size(), a,
                   [&](T value) { return value * scale; });
    pivots_.resize(result.count * n);
    std::minstd_rand generator(n);
    for (std::int64_t i = 0; i < result.count; ++i) {
      for (int k = 0; k < n; ++k) {
        pivots_[i * n + k] = k + 1 + static_cast<int>(generator() % (n - k));
        if (dominant) a[(i * n + k) * n + k] = 2;
      }
    }
    result.a = a;
    result.pivots = pivots_.data();
    return result;
  }

 private:
  [[nodiscard]] T* data(int operand) const { return tensors_[operand].template data_as<T>(); }

  [[nodiscard]] std::int64_t count_of(const Problem& problem) const {
    const auto bytes = static_cast<double>(problem.a_size() * sizeof(T));
    return static_cast<std::int64_t>(std::ceil(mebibytes_ * (1 << 20) / bytes));
  }

  double mebibytes_;
  std::vector<shoal::Tensor> tensors_;
  std::vector<int> pivots_;
};

inline std::string title_of(const Settings& settings, Operation operation, shoal::DType dtype) {
  std::string title = fmt::format("{}, {}", name_of(operation), shoal::name_of(dtype));
  if (operation == Operation::solve) title += fmt::format(", {}-column b", settings.right_sides);
  return title;
}

/// Calls `run` with a value of each chosen type, and returns whether it was always true.
template <class Run>
bool for_each_dtype(const Settings& settings, const Run& run) {
  bool right = true;
  for (const shoal::DType dtype : settings.dtypes) {
    const auto run_if_chosen = [&]<class... Types>(Types... values) {
      ((right &= dtype != shoal::kDTypeOf<Types> || run(values)), ...);
    };
    run_if_chosen(float{}, double{}, std::complex<float>{}, std::complex<double>{});
  }
  return right;
}

}  // namespace race
