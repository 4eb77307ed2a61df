#include "shoal/matmul.hpp"

#include <array>
#include <string_view>

#include "solvers/cpu/kernels.hpp"
#include "solvers/cuda/kernels.hpp"
#include "solvers/matmul_options.hpp"
#include "src/call.hpp"

namespace shoal {
namespace {

constexpr std::array<std::string_view, 4> kTransforms{"none", "transpose", "conjugate", "adjoint"};

// Positions in kOptions. matvec takes all but the last.
constexpr int kAlpha = 0;
constexpr int kBeta = 1;
constexpr int kTransformA = 2;
constexpr int kTransformB = 3;
constexpr std::array kOptions{
    OptionSpec{"alpha", "Scales the product", std::complex<double>(1)},
    OptionSpec{"beta", "Scales the output's old values, which are added", std::complex<double>(0)},
    OptionSpec{"transform_a", "Applied to each matrix of a; adjoint is the conjugate transpose",
               choice_value(Transform::none), kTransforms},
    OptionSpec{"transform_b", "The same for b", choice_value(Transform::none), kTransforms}};

Geometry product_geometry(const Op& op, std::span<const Argument> inputs, const Options& options) {
  const MatmulOptions typed = matmul_options(options);
  const std::array<std::string_view, 2> axes{
      transposes(typed.transform_a) ? "km" : op.inputs[0].axes,
      transposes(typed.transform_b) ? "nk" : op.inputs[1].axes};
  return match_signature(op, inputs, axes);
}

/// `operands` are the two factors and the product.
Op describe_product(std::string_view name, std::string_view summary,
                    std::span<const OperandSpec, 3> operands, std::span<const OptionSpec> options) {
  return {.name = name,
          .summary = summary,
          .inputs = operands.first<2>(),
          .outputs = operands.last<1>(),
          .dtypes = kFloatingDTypes,
          .options = options,
          .geometry = product_geometry,
          .accumulates_with = kBeta,
          .cpu = cpu::matmul_kernel(),
          .cuda = cuda::matmul_kernel()};
}

}  // namespace

const Op& matmul_op() {
  static constexpr std::array<OperandSpec, 3> kOperands{{{"a", "mk"}, {"b", "kn"}, {"c", "mn"}}};
  static const Op op = describe_product("matmul", "Multiply matrices", kOperands, kOptions);
  return op;
}

const Op& matvec_op() {
  static constexpr std::array<OperandSpec, 3> kOperands{{{"a", "mk"}, {"x", "k"}, {"y", "m"}}};
  static const Op op = describe_product("matvec", "Multiply matrices by vectors", kOperands,
                                        std::span(kOptions).first<kTransformB>());
  return op;
}

Options to_options(const MatmulOptions& options) {
  return {{options.alpha, options.beta, choice_value(options.transform_a),
           choice_value(options.transform_b)}};
}

Options to_options(const MatvecOptions& options) {
  return {{options.alpha, options.beta, choice_value(options.transform_a)}};
}

MatmulOptions matmul_options(const Options& options) {
  const bool is_matvec = options.values.size() == kTransformB;
  return {scalar_option(options, kAlpha), scalar_option(options, kBeta),
          choice_option<Transform>(options, kTransformA),
          is_matvec ? Transform::none : choice_option<Transform>(options, kTransformB)};
}

void matmul(Context& ctx, const ConstView& a, const ConstView& b, const View& c,
            const MatmulOptions& options) {
  apply(ctx, matmul_op(), std::array{a, b}, {&c, 1}, to_options(options));
}

Tensor matmul(Context& ctx, const ConstView& a, const ConstView& b, const MatmulOptions& options) {
  return apply(ctx, matmul_op(), std::array{a, b}, to_options(options)).front();
}

void matvec(Context& ctx, const ConstView& a, const ConstView& x, const View& y,
            const MatvecOptions& options) {
  apply(ctx, matvec_op(), std::array{a, x}, {&y, 1}, to_options(options));
}

Tensor matvec(Context& ctx, const ConstView& a, const ConstView& x, const MatvecOptions& options) {
  return apply(ctx, matvec_op(), std::array{a, x}, to_options(options)).front();
}

std::size_t matmul_workspace_size(const Context& ctx, const ConstView& a, const ConstView& b,
                                  const View& c, const MatmulOptions& options) {
  return workspace_size(ctx, matmul_op(), std::array{a, b}, {&c, 1}, to_options(options));
}

std::size_t matvec_workspace_size(const Context& ctx, const ConstView& a, const ConstView& x,
                                  const View& y, const MatvecOptions& options) {
  return workspace_size(ctx, matvec_op(), std::array{a, x}, {&y, 1}, to_options(options));
}

}  // namespace shoal
