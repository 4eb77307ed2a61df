#include "shoal/solve.hpp"

#include <array>

#include "solvers/cpu/kernels.hpp"
#include "solvers/cuda/kernels.hpp"
#include "solvers/singular_option.hpp"

namespace shoal {
namespace {

/// `operands` are a, b and x.
Op describe_solve(std::string_view name, std::string_view summary,
                  std::span<const OperandSpec, 3> operands) {
  return {.name = name,
          .summary = summary,
          .inputs = operands.first<2>(),
          .outputs = operands.last<1>(),
          .dtypes = kFloatingDTypes,
          .options = kSingularOptions,
          .reports_status = true,
          .cpu = cpu::solve_kernel(),
          .cuda = cuda::solver_kernel()};
}

}  // namespace

const Op& solve_op() {
  static constexpr std::array<OperandSpec, 3> kOperands{{{"a", "nn"}, {"b", "nk"}, {"x", "nk", 1}}};
  static const Op op = describe_solve("solve", "Solve a x = b, where b is a matrix", kOperands);
  return op;
}

const Op& solve_vector_op() {
  static constexpr std::array<OperandSpec, 3> kOperands{{{"a", "nn"}, {"b", "n"}, {"x", "n", 1}}};
  static const Op op =
      describe_solve("solve_vector", "Solve a x = b, where b is a vector", kOperands);
  return op;
}

void solve(Context& ctx, const ConstView& a, const ConstView& b, const View& x,
           const SolveOptions& options) {
  apply(ctx, solve_op(), std::array{a, b}, {&x, 1}, to_options(options));
}

Tensor solve(Context& ctx, const ConstView& a, const ConstView& b, const SolveOptions& options) {
  return apply(ctx, solve_op(), std::array{a, b}, to_options(options)).front();
}

void solve_vector(Context& ctx, const ConstView& a, const ConstView& b, const View& x,
                  const SolveOptions& options) {
  apply(ctx, solve_vector_op(), std::array{a, b}, {&x, 1}, to_options(options));
}

Tensor solve_vector(Context& ctx, const ConstView& a, const ConstView& b,
                    const SolveOptions& options) {
  return apply(ctx, solve_vector_op(), std::array{a, b}, to_options(options)).front();
}

std::size_t solve_workspace_size(const Context& ctx, const ConstView& a, const ConstView& b,
                                 const View& x) {
  return workspace_size(ctx, solve_op(), std::array{a, b}, {&x, 1}, to_options(SolveOptions{}));
}

std::size_t solve_vector_workspace_size(const Context& ctx, const ConstView& a, const ConstView& b,
                                        const View& x) {
  return workspace_size(ctx, solve_vector_op(), std::array{a, b}, {&x, 1},
                        to_options(SolveOptions{}));
}

}  // namespace shoal
