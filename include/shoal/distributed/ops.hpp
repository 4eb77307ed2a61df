#pragma once

// The ops of <shoal/shoal.hpp> on sharded tensors. Shapes, options and results are the same.
//
// Split operands must be split alike along one batch axis, and the results are split likewise.
// Replicated operands go with any. Neither moves data. An operand split along a batch axis of
// extent 1 is broadcast. Anything else is refused, on all ranks, before anything is written.
//
// `options.status` receives the statuses of this rank's part, and is given on all ranks or none.
// Without it, a failed matrix throws NumericalError on all ranks, with indices in the whole batch.

#include <span>
#include <vector>

#include "shoal/distributed/sharded.hpp"
#include "shoal/inverse.hpp"
#include "shoal/matmul.hpp"
#include "shoal/op.hpp"
#include "shoal/solve.hpp"

namespace shoal {

void apply(const Op& op, std::span<const Sharded> inputs, std::span<const Sharded> outputs,
           const Options& options);
std::vector<Sharded> apply(const Op& op, std::span<const Sharded> inputs, const Options& options);

void inverse(const Sharded& a, const Sharded& x, const InverseOptions& options = {});
Sharded inverse(const Sharded& a, const InverseOptions& options = {});

void solve(const Sharded& a, const Sharded& b, const Sharded& x, const SolveOptions& options = {});
Sharded solve(const Sharded& a, const Sharded& b, const SolveOptions& options = {});

void solve_vector(const Sharded& a, const Sharded& b, const Sharded& x,
                  const SolveOptions& options = {});
Sharded solve_vector(const Sharded& a, const Sharded& b, const SolveOptions& options = {});

void matmul(const Sharded& a, const Sharded& b, const Sharded& c,
            const MatmulOptions& options = {});
Sharded matmul(const Sharded& a, const Sharded& b, const MatmulOptions& options = {});

void matvec(const Sharded& a, const Sharded& x, const Sharded& y,
            const MatvecOptions& options = {});
Sharded matvec(const Sharded& a, const Sharded& x, const MatvecOptions& options = {});

}  // namespace shoal
