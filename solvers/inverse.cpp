#include "shoal/inverse.hpp"

#include <array>

#include "solvers/cpu/kernels.hpp"
#include "solvers/cuda/kernels.hpp"
#include "solvers/singular_option.hpp"

namespace shoal {

const Op& inverse_op() {
  static constexpr std::array kInputs{OperandSpec{"a", "nn"}};
  static constexpr std::array kOutputs{OperandSpec{"x", "nn", 0}};
  static const Op op{.name = "inverse",
                     .summary = "Invert each matrix",
                     .inputs = kInputs,
                     .outputs = kOutputs,
                     .dtypes = kFloatingDTypes,
                     .options = kSingularOptions,
                     .reports_status = true,
                     .cpu = cpu::inverse_kernel(),
                     .cuda = cuda::solver_kernel()};
  return op;
}

Options to_options(const InverseOptions& options) {
  return {{choice_value(options.singular)}, options.status};
}

void inverse(Context& ctx, const ConstView& a, const View& x, const InverseOptions& options) {
  apply(ctx, inverse_op(), {&a, 1}, {&x, 1}, to_options(options));
}

Tensor inverse(Context& ctx, const ConstView& a, const InverseOptions& options) {
  return apply(ctx, inverse_op(), {&a, 1}, to_options(options)).front();
}

std::size_t inverse_workspace_size(const Context& ctx, const ConstView& a, const View& x) {
  return workspace_size(ctx, inverse_op(), {&a, 1}, {&x, 1}, default_options(inverse_op()));
}

}  // namespace shoal
