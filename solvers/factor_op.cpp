#include "solvers/factor_op.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "shoal/matmul.hpp"
#include "solvers/cpu/factor_kernels.hpp"
#include "solvers/cuda/kernels.hpp"
#include "solvers/recipe.hpp"
#include "solvers/singular_option.hpp"

namespace shoal {
namespace {

Task task_of(std::string_view op) {
  using Entry = std::pair<std::string_view, Task>;
  static constexpr std::array<Entry, 10> kTasks{{{"lu", Task::lu},
                                                 {"lu_solve", Task::lu_solve},
                                                 {"lu_solve_vector", Task::lu_solve},
                                                 {"det", Task::det},
                                                 {"slogdet", Task::slogdet},
                                                 {"cond", Task::cond},
                                                 {"cholesky", Task::cholesky},
                                                 {"definite_inverse", Task::definite_inverse},
                                                 {"cholesky_solve", Task::cholesky_solve},
                                                 {"cholesky_solve_vector", Task::cholesky_solve}}};
  return std::ranges::find(kTasks, op, &Entry::first)->second;
}

}  // namespace

Op describe_factor_op(std::string_view name, std::string_view summary,
                      std::span<const OperandSpec> operands, std::size_t inputs,
                      std::span<const OptionSpec> options) {
  return {.name = name,
          .summary = summary,
          .inputs = operands.first(inputs),
          .outputs = operands.subspan(inputs),
          .dtypes = kFloatingDTypes,
          .options = options,
          .reports_status = true,
          .cpu = Recipe{task_of(name)}.solves() ? cpu::substitution_kernel() : cpu::factor_kernel(),
          .cuda = cuda::factor_kernel()};
}

Recipe recipe_of(const Call& call) {
  Recipe recipe{task_of(call.op.name)};
  const Options& options = call.options;
  if (recipe.task == Task::lu) {
    const std::complex<double> alpha = scalar_option(options, 0);
    const std::complex<double> beta = scalar_option(options, 1);
    recipe.shifts = alpha != 0.0 || beta != 1.0;
    recipe.alpha = {alpha.real(), alpha.imag()};
    recipe.beta = {beta.real(), beta.imag()};
  } else if (recipe.task == Task::lu_solve) {
    const auto transform = choice_option<Transform>(options, 0);
    recipe.transposed = transform == Transform::transpose || transform == Transform::adjoint;
    recipe.conjugated = transform == Transform::conjugate || transform == Transform::adjoint;
  } else if (recipe.task == Task::cholesky_solve) {
    recipe.transposed = recipe.conjugated = flag_option(options, 0);
  } else if (recipe.is_hermitian()) {
    recipe.exact = singular_option(options) == Singular::exact;
    recipe.transposed = flag_option(options, 1);
  }
  return recipe;
}

}  // namespace shoal
