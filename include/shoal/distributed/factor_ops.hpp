#pragma once

// The ops of lu.hpp, det.hpp and cholesky.hpp on sharded tensors, by the rules in ops.hpp.

#include "shoal/cholesky.hpp"
#include "shoal/det.hpp"
#include "shoal/distributed/sharded.hpp"
#include "shoal/lu.hpp"

namespace shoal {

void lu(const Sharded& a, const Sharded& factors, const Sharded& pivots,
        const LuOptions& options = {});
LuResult<Sharded> lu(const Sharded& a, const LuOptions& options = {});

void lu_solve(const Sharded& factors, const Sharded& pivots, const Sharded& b, const Sharded& x,
              const LuSolveOptions& options = {});
Sharded lu_solve(const Sharded& factors, const Sharded& pivots, const Sharded& b,
                 const LuSolveOptions& options = {});

void lu_solve_vector(const Sharded& factors, const Sharded& pivots, const Sharded& b,
                     const Sharded& x, const LuSolveOptions& options = {});
Sharded lu_solve_vector(const Sharded& factors, const Sharded& pivots, const Sharded& b,
                        const LuSolveOptions& options = {});

void det(const Sharded& a, const Sharded& determinant, const DetOptions& options = {});
Sharded det(const Sharded& a, const DetOptions& options = {});

void slogdet(const Sharded& a, const Sharded& sign, const Sharded& logabsdet,
             const DetOptions& options = {});
SlogdetResult<Sharded> slogdet(const Sharded& a, const DetOptions& options = {});

void cond(const Sharded& a, const Sharded& condition, const DetOptions& options = {});
Sharded cond(const Sharded& a, const DetOptions& options = {});

void cholesky(const Sharded& a, const Sharded& factor, const CholeskyOptions& options = {});
Sharded cholesky(const Sharded& a, const CholeskyOptions& options = {});

void cholesky_solve(const Sharded& factor, const Sharded& b, const Sharded& x,
                    const CholeskySolveOptions& options = {});
Sharded cholesky_solve(const Sharded& factor, const Sharded& b,
                       const CholeskySolveOptions& options = {});

void cholesky_solve_vector(const Sharded& factor, const Sharded& b, const Sharded& x,
                           const CholeskySolveOptions& options = {});
Sharded cholesky_solve_vector(const Sharded& factor, const Sharded& b,
                              const CholeskySolveOptions& options = {});

void definite_inverse(const Sharded& a, const Sharded& x, const CholeskyOptions& options = {});
Sharded definite_inverse(const Sharded& a, const CholeskyOptions& options = {});

}  // namespace shoal
