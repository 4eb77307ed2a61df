// The typed overloads, which only forward to apply().

#include "shoal/distributed/ops.hpp"

#include <array>

namespace shoal {

void inverse(const Sharded& a, const Sharded& x, const InverseOptions& options) {
  shoal::apply(inverse_op(), {&a, 1}, {&x, 1}, to_options(options));
}

Sharded inverse(const Sharded& a, const InverseOptions& options) {
  return shoal::apply(inverse_op(), {&a, 1}, to_options(options)).front();
}

void solve(const Sharded& a, const Sharded& b, const Sharded& x, const SolveOptions& options) {
  shoal::apply(solve_op(), std::array{a, b}, {&x, 1}, to_options(options));
}

Sharded solve(const Sharded& a, const Sharded& b, const SolveOptions& options) {
  return shoal::apply(solve_op(), std::array{a, b}, to_options(options)).front();
}

void solve_vector(const Sharded& a, const Sharded& b, const Sharded& x,
                  const SolveOptions& options) {
  shoal::apply(solve_vector_op(), std::array{a, b}, {&x, 1}, to_options(options));
}

Sharded solve_vector(const Sharded& a, const Sharded& b, const SolveOptions& options) {
  return shoal::apply(solve_vector_op(), std::array{a, b}, to_options(options)).front();
}

void matmul(const Sharded& a, const Sharded& b, const Sharded& c, const MatmulOptions& options) {
  shoal::apply(matmul_op(), std::array{a, b}, {&c, 1}, to_options(options));
}

Sharded matmul(const Sharded& a, const Sharded& b, const MatmulOptions& options) {
  return shoal::apply(matmul_op(), std::array{a, b}, to_options(options)).front();
}

void matvec(const Sharded& a, const Sharded& x, const Sharded& y, const MatvecOptions& options) {
  shoal::apply(matvec_op(), std::array{a, x}, {&y, 1}, to_options(options));
}

Sharded matvec(const Sharded& a, const Sharded& x, const MatvecOptions& options) {
  return shoal::apply(matvec_op(), std::array{a, x}, to_options(options)).front();
}

}  // namespace shoal
