#pragma once

#include <cstddef>

#include "shoal/inverse.hpp"
#include "shoal/op.hpp"

namespace shoal {

using SolveOptions = InverseOptions;

/// Solves a[i] x[i] = b[i] by LU, with row scaling and partial pivoting (LAPACK: gesv).
/// Shapes: (..., n, n), (..., n, k) -> (..., n, k). `x` may be `b`.
/// A singular or non-finite system gets that status, and NaN in `x`.
void solve(Context& ctx, const ConstView& a, const ConstView& b, const View& x,
           const SolveOptions& options = {});
Tensor solve(Context& ctx, const ConstView& a, const ConstView& b,
             const SolveOptions& options = {});

/// The same for a stack of vectors: (..., n, n), (..., n) -> (..., n).
void solve_vector(Context& ctx, const ConstView& a, const ConstView& b, const View& x,
                  const SolveOptions& options = {});
Tensor solve_vector(Context& ctx, const ConstView& a, const ConstView& b,
                    const SolveOptions& options = {});

std::size_t solve_workspace_size(const Context& ctx, const ConstView& a, const ConstView& b,
                                 const View& x);
std::size_t solve_vector_workspace_size(const Context& ctx, const ConstView& a, const ConstView& b,
                                        const View& x);

const Op& solve_op();
const Op& solve_vector_op();

}  // namespace shoal
