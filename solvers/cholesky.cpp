#include "shoal/cholesky.hpp"

#include <array>

#include "solvers/factor_op.hpp"
#include "solvers/singular_option.hpp"

namespace shoal {
namespace {

constexpr OptionSpec kUpper{"upper", "Use the upper triangle, and not the lower", false};
constexpr std::array kFactorOptions{kSingularOptions[0], kUpper};

}  // namespace

const Op& cholesky_op() {
  static constexpr std::array<OperandSpec, 2> kOperands{{{"a", "nn"}, {"factor", "nn", 0}}};
  static const Op op = describe_factor_op(
      "cholesky", "Factor each positive definite matrix as L L^H", kOperands, 1, kFactorOptions);
  return op;
}

const Op& cholesky_solve_op() {
  static constexpr std::array<OperandSpec, 3> kOperands{
      {{"factor", "nn"}, {"b", "nk"}, {"x", "nk", 1}}};
  static const Op op = describe_factor_op(
      "cholesky_solve", "Solve a x = b with a's Cholesky factor, where b is a matrix", kOperands, 2,
      {&kUpper, 1});
  return op;
}

const Op& cholesky_solve_vector_op() {
  static constexpr std::array<OperandSpec, 3> kOperands{
      {{"factor", "nn"}, {"b", "n"}, {"x", "n", 1}}};
  static const Op op = describe_factor_op(
      "cholesky_solve_vector", "Solve a x = b with a's Cholesky factor, where b is a vector",
      kOperands, 2, {&kUpper, 1});
  return op;
}

const Op& definite_inverse_op() {
  static constexpr std::array<OperandSpec, 2> kOperands{{{"a", "nn"}, {"x", "nn", 0}}};
  static const Op op = describe_factor_op(
      "definite_inverse", "Invert each positive definite matrix", kOperands, 1, kFactorOptions);
  return op;
}

Options to_options(const CholeskyOptions& options) {
  return {{choice_value(options.singular), options.upper}, options.status};
}

Options to_options(const CholeskySolveOptions& options) {
  return {{options.upper}, options.status};
}

void cholesky(Context& ctx, const ConstView& a, const View& factor,
              const CholeskyOptions& options) {
  shoal::apply(ctx, cholesky_op(), {&a, 1}, {&factor, 1}, to_options(options));
}

Tensor cholesky(Context& ctx, const ConstView& a, const CholeskyOptions& options) {
  return shoal::apply(ctx, cholesky_op(), {&a, 1}, to_options(options)).front();
}

void cholesky_solve(Context& ctx, const ConstView& factor, const ConstView& b, const View& x,
                    const CholeskySolveOptions& options) {
  shoal::apply(ctx, cholesky_solve_op(), std::array{factor, b}, {&x, 1}, to_options(options));
}

Tensor cholesky_solve(Context& ctx, const ConstView& factor, const ConstView& b,
                      const CholeskySolveOptions& options) {
  return shoal::apply(ctx, cholesky_solve_op(), std::array{factor, b}, to_options(options)).front();
}

void cholesky_solve_vector(Context& ctx, const ConstView& factor, const ConstView& b, const View& x,
                           const CholeskySolveOptions& options) {
  shoal::apply(ctx, cholesky_solve_vector_op(), std::array{factor, b}, {&x, 1},
               to_options(options));
}

Tensor cholesky_solve_vector(Context& ctx, const ConstView& factor, const ConstView& b,
                             const CholeskySolveOptions& options) {
  return shoal::apply(ctx, cholesky_solve_vector_op(), std::array{factor, b}, to_options(options))
      .front();
}

void definite_inverse(Context& ctx, const ConstView& a, const View& x,
                      const CholeskyOptions& options) {
  shoal::apply(ctx, definite_inverse_op(), {&a, 1}, {&x, 1}, to_options(options));
}

Tensor definite_inverse(Context& ctx, const ConstView& a, const CholeskyOptions& options) {
  return shoal::apply(ctx, definite_inverse_op(), {&a, 1}, to_options(options)).front();
}

}  // namespace shoal
