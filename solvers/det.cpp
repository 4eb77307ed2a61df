#include "shoal/det.hpp"

#include <array>

#include "solvers/factor_op.hpp"

namespace shoal {

const Op& det_op() {
  static constexpr std::array<OperandSpec, 2> kOperands{{{"a", "nn"}, {"determinant", ""}}};
  static const Op op = describe_factor_op("det", "Find each matrix's determinant", kOperands, 1);
  return op;
}

const Op& slogdet_op() {
  static constexpr std::array<OperandSpec, 3> kOperands{
      {{"a", "nn"}, {"sign", ""}, {.name = "logabsdet", .axes = "", .is_real = true}}};
  static const Op op = describe_factor_op(
      "slogdet", "Find the sign and the logarithm of each determinant", kOperands, 1);
  return op;
}

const Op& cond_op() {
  static constexpr std::array<OperandSpec, 2> kOperands{
      {{"a", "nn"}, {.name = "condition", .axes = "", .is_real = true}}};
  static const Op op =
      describe_factor_op("cond", "Find each matrix's condition number in the 1-norm", kOperands, 1);
  return op;
}

Options to_options(const DetOptions& options) { return {{}, options.status}; }

void det(Context& ctx, const ConstView& a, const View& determinant, const DetOptions& options) {
  shoal::apply(ctx, det_op(), {&a, 1}, {&determinant, 1}, to_options(options));
}

Tensor det(Context& ctx, const ConstView& a, const DetOptions& options) {
  return shoal::apply(ctx, det_op(), {&a, 1}, to_options(options)).front();
}

void slogdet(Context& ctx, const ConstView& a, const View& sign, const View& logabsdet,
             const DetOptions& options) {
  shoal::apply(ctx, slogdet_op(), {&a, 1}, std::array{sign, logabsdet}, to_options(options));
}

SlogdetResult<Tensor> slogdet(Context& ctx, const ConstView& a, const DetOptions& options) {
  const std::vector<Tensor> outputs = shoal::apply(ctx, slogdet_op(), {&a, 1}, to_options(options));
  return {outputs[0], outputs[1]};
}

void cond(Context& ctx, const ConstView& a, const View& condition, const DetOptions& options) {
  shoal::apply(ctx, cond_op(), {&a, 1}, {&condition, 1}, to_options(options));
}

Tensor cond(Context& ctx, const ConstView& a, const DetOptions& options) {
  return shoal::apply(ctx, cond_op(), {&a, 1}, to_options(options)).front();
}

}  // namespace shoal
