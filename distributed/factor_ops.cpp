// The typed overloads, which only forward to apply().

#include "shoal/distributed/factor_ops.hpp"

#include <array>

#include "shoal/distributed/ops.hpp"

namespace shoal {

void lu(const Sharded& a, const Sharded& factors, const Sharded& pivots, const LuOptions& options) {
  shoal::apply(lu_op(), {&a, 1}, std::array{factors, pivots}, to_options(options));
}

LuResult<Sharded> lu(const Sharded& a, const LuOptions& options) {
  const std::vector<Sharded> outputs = shoal::apply(lu_op(), {&a, 1}, to_options(options));
  return {outputs[0], outputs[1]};
}

void lu_solve(const Sharded& factors, const Sharded& pivots, const Sharded& b, const Sharded& x,
              const LuSolveOptions& options) {
  shoal::apply(lu_solve_op(), std::array{factors, pivots, b}, {&x, 1}, to_options(options));
}

Sharded lu_solve(const Sharded& factors, const Sharded& pivots, const Sharded& b,
                 const LuSolveOptions& options) {
  return shoal::apply(lu_solve_op(), std::array{factors, pivots, b}, to_options(options)).front();
}

void lu_solve_vector(const Sharded& factors, const Sharded& pivots, const Sharded& b,
                     const Sharded& x, const LuSolveOptions& options) {
  shoal::apply(lu_solve_vector_op(), std::array{factors, pivots, b}, {&x, 1}, to_options(options));
}

Sharded lu_solve_vector(const Sharded& factors, const Sharded& pivots, const Sharded& b,
                        const LuSolveOptions& options) {
  return shoal::apply(lu_solve_vector_op(), std::array{factors, pivots, b}, to_options(options))
      .front();
}

void det(const Sharded& a, const Sharded& determinant, const DetOptions& options) {
  shoal::apply(det_op(), {&a, 1}, {&determinant, 1}, to_options(options));
}

Sharded det(const Sharded& a, const DetOptions& options) {
  return shoal::apply(det_op(), {&a, 1}, to_options(options)).front();
}

void slogdet(const Sharded& a, const Sharded& sign, const Sharded& logabsdet,
             const DetOptions& options) {
  shoal::apply(slogdet_op(), {&a, 1}, std::array{sign, logabsdet}, to_options(options));
}

SlogdetResult<Sharded> slogdet(const Sharded& a, const DetOptions& options) {
  const std::vector<Sharded> outputs = shoal::apply(slogdet_op(), {&a, 1}, to_options(options));
  return {outputs[0], outputs[1]};
}

void cond(const Sharded& a, const Sharded& condition, const DetOptions& options) {
  shoal::apply(cond_op(), {&a, 1}, {&condition, 1}, to_options(options));
}

Sharded cond(const Sharded& a, const DetOptions& options) {
  return shoal::apply(cond_op(), {&a, 1}, to_options(options)).front();
}

void cholesky(const Sharded& a, const Sharded& factor, const CholeskyOptions& options) {
  shoal::apply(cholesky_op(), {&a, 1}, {&factor, 1}, to_options(options));
}

Sharded cholesky(const Sharded& a, const CholeskyOptions& options) {
  return shoal::apply(cholesky_op(), {&a, 1}, to_options(options)).front();
}

void cholesky_solve(const Sharded& factor, const Sharded& b, const Sharded& x,
                    const CholeskySolveOptions& options) {
  shoal::apply(cholesky_solve_op(), std::array{factor, b}, {&x, 1}, to_options(options));
}

Sharded cholesky_solve(const Sharded& factor, const Sharded& b,
                       const CholeskySolveOptions& options) {
  return shoal::apply(cholesky_solve_op(), std::array{factor, b}, to_options(options)).front();
}

void cholesky_solve_vector(const Sharded& factor, const Sharded& b, const Sharded& x,
                           const CholeskySolveOptions& options) {
  shoal::apply(cholesky_solve_vector_op(), std::array{factor, b}, {&x, 1}, to_options(options));
}

Sharded cholesky_solve_vector(const Sharded& factor, const Sharded& b,
                              const CholeskySolveOptions& options) {
  return shoal::apply(cholesky_solve_vector_op(), std::array{factor, b}, to_options(options))
      .front();
}

void definite_inverse(const Sharded& a, const Sharded& x, const CholeskyOptions& options) {
  shoal::apply(definite_inverse_op(), {&a, 1}, {&x, 1}, to_options(options));
}

Sharded definite_inverse(const Sharded& a, const CholeskyOptions& options) {
  return shoal::apply(definite_inverse_op(), {&a, 1}, to_options(options)).front();
}

}  // namespace shoal
