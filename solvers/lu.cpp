#include "shoal/lu.hpp"

#include <array>

#include "solvers/factor_op.hpp"
#include "src/call.hpp"

namespace shoal {
namespace {

constexpr OperandSpec kPivots{.name = "pivots", .axes = "n", .dtype = DType::int32};
constexpr std::array<std::string_view, 4> kTransforms{"none", "transpose", "conjugate", "adjoint"};
constexpr std::array kSolveOptions{OptionSpec{"transform", "What is done to the factored matrix",
                                              choice_value(Transform::none), kTransforms}};

}  // namespace

const Op& lu_op() {
  static constexpr std::array<OperandSpec, 3> kOperands{
      {{"a", "nn"}, {"factors", "nn", 0}, kPivots}};
  static constexpr std::array kOptions{
      OptionSpec{"alpha", "Factor alpha I + beta a", std::complex<double>(0)},
      OptionSpec{"beta", "The multiple of a in that sum", std::complex<double>(1)}};
  static const Op op = [] {
    Op lu = describe_factor_op("lu", "Factor each matrix as P L U, in LAPACK's form", kOperands, 1,
                               kOptions);
    lu.keeps_singular = true;
    return lu;
  }();
  return op;
}

const Op& lu_solve_op() {
  static constexpr std::array<OperandSpec, 4> kOperands{
      {{"factors", "nn"}, kPivots, {"b", "nk"}, {"x", "nk", 2}}};
  static const Op op =
      describe_factor_op("lu_solve", "Solve a x = b with the results of lu, where b is a matrix",
                         kOperands, 3, kSolveOptions);
  return op;
}

const Op& lu_solve_vector_op() {
  static constexpr std::array<OperandSpec, 4> kOperands{
      {{"factors", "nn"}, kPivots, {"b", "n"}, {"x", "n", 2}}};
  static const Op op = describe_factor_op(
      "lu_solve_vector", "Solve a x = b with the results of lu, where b is a vector", kOperands, 3,
      kSolveOptions);
  return op;
}

Options to_options(const LuOptions& options) {
  return {{options.alpha, options.beta}, options.status};
}

Options to_options(const LuSolveOptions& options) {
  return {{choice_value(options.transform)}, options.status};
}

void lu(Context& ctx, const ConstView& a, const View& factors, const View& pivots,
        const LuOptions& options) {
  shoal::apply(ctx, lu_op(), {&a, 1}, std::array{factors, pivots}, to_options(options));
}

LuResult<Tensor> lu(Context& ctx, const ConstView& a, const LuOptions& options) {
  const std::vector<Tensor> outputs = shoal::apply(ctx, lu_op(), {&a, 1}, to_options(options));
  return {outputs[0], outputs[1]};
}

void lu_solve(Context& ctx, const ConstView& factors, const ConstView& pivots, const ConstView& b,
              const View& x, const LuSolveOptions& options) {
  shoal::apply(ctx, lu_solve_op(), std::array{factors, pivots, b}, {&x, 1}, to_options(options));
}

Tensor lu_solve(Context& ctx, const ConstView& factors, const ConstView& pivots, const ConstView& b,
                const LuSolveOptions& options) {
  return shoal::apply(ctx, lu_solve_op(), std::array{factors, pivots, b}, to_options(options))
      .front();
}

void lu_solve_vector(Context& ctx, const ConstView& factors, const ConstView& pivots,
                     const ConstView& b, const View& x, const LuSolveOptions& options) {
  shoal::apply(ctx, lu_solve_vector_op(), std::array{factors, pivots, b}, {&x, 1},
               to_options(options));
}

Tensor lu_solve_vector(Context& ctx, const ConstView& factors, const ConstView& pivots,
                       const ConstView& b, const LuSolveOptions& options) {
  return shoal::apply(ctx, lu_solve_vector_op(), std::array{factors, pivots, b},
                      to_options(options))
      .front();
}

}  // namespace shoal
