#include "cli/residual.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

/// left right = target, or the identity if there is no target.
struct Equation {
  ConstView left;
  ConstView right;
  std::optional<ConstView> target;
};

Equation equation_of(const Op& op, std::span<const ConstView> inputs, const ConstView& result) {
  if (op.name == "inverse") return {result, inputs[0], std::nullopt};
  if (op.name == "solve" || op.name == "solve_vector") return {inputs[0], result, inputs[1]};
  if (op.name == "matmul" || op.name == "matvec") return {inputs[0], inputs[1], result};
  fail("bench", "there is no residual for {}", op.name);
}

/// The largest column sum. The order of std::max's arguments lets NaN through.
template <class T>
double norm(const T* matrix, Index rows, Index columns) {
  double largest = 0;
  for (Index j = 0; j < columns && !std::isnan(largest); ++j) {
    double sum = 0;
    for (Index i = 0; i < rows; ++i) sum += std::abs(matrix[i * columns + j]);
    largest = std::max(sum, largest);
  }
  return largest;
}

template <class T>
double worst_of(const Equation& equation) {
  using Wide = std::conditional_t<kIsComplex<T>, std::complex<double>, double>;
  const Shape& shape = equation.left.shape();
  const Index rows = shape[1];
  const Index inner = shape[2];
  const Index columns = equation.right.rank() == 3 ? equation.right.shape()[2] : 1;
  std::vector<Wide> residual(static_cast<std::size_t>(rows * columns));
  double worst = 0;
  for (Index matrix = 0; matrix < shape[0]; ++matrix) {
    const T* const left = equation.left.data_as<T>() + matrix * rows * inner;
    const T* const right = equation.right.data_as<T>() + matrix * inner * columns;
    if (equation.target) {
      std::copy_n(equation.target->data_as<T>() + matrix * rows * columns, residual.size(),
                  residual.begin());
    } else {
      std::ranges::fill(residual, 0);
      for (Index i = 0; i < rows; ++i) residual[i * columns + i] = 1;
    }
    for (Index i = 0; i < rows; ++i) {
      for (Index k = 0; k < inner; ++k) {
        const Wide factor = left[i * inner + k];
        for (Index j = 0; j < columns; ++j) {
          residual[i * columns + j] -= factor * Wide(right[k * columns + j]);
        }
      }
    }
    const double error = norm(residual.data(), rows, columns);
    if (error == 0) continue;
    const double ratio = error / (static_cast<double>(inner) * kEpsilon<T> *
                                  norm(left, rows, inner) * norm(right, inner, columns));
    worst = std::isnan(ratio) ? HUGE_VAL : std::max(worst, ratio);
  }
  return worst;
}

}  // namespace

double worst_residual(const Op& op, std::span<const ConstView> inputs, const ConstView& result) {
  const Equation equation = equation_of(op, inputs, result);
  return with_floating_type(result.dtype(), [&]<class T>(T) { return worst_of<T>(equation); });
}

}  // namespace shoal::cli
