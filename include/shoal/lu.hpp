#pragma once

#include <complex>
#include <optional>

#include "shoal/matmul.hpp"
#include "shoal/op.hpp"

namespace shoal {

struct LuOptions {
  /// Receives one int32 Status per matrix. Without it, a failed matrix throws NumericalError.
  std::optional<View> status = std::nullopt;
  /// The matrix that is factored is alpha I + beta a. Both must be real for real dtypes.
  std::complex<double> alpha = 0.0;
  std::complex<double> beta = 1.0;
};

struct LuSolveOptions {
  std::optional<View> status = std::nullopt;
  /// What is done to the factored matrix before it is solved with.
  Transform transform = Transform::none;
};

template <class Array>
struct LuResult {
  Array factors;
  Array pivots;
};

/// Factors each matrix as P L U, in LAPACK's form and with its pivots (getrf): L lies below the
/// diagonal, and step k exchanged row k with row pivots[k] - 1.
/// Shapes: (..., n, n) -> (..., n, n), and (..., n) of int32. `factors` may be `a`.
/// A pivot of exactly zero gives the status singular, and the factors are kept. A non-finite matrix
/// gets that status, and NaN in `factors`.
void lu(Context& ctx, const ConstView& a, const View& factors, const View& pivots,
        const LuOptions& options = {});
LuResult<Tensor> lu(Context& ctx, const ConstView& a, const LuOptions& options = {});

/// Solves a[i] x[i] = b[i] with the factors of a[i] (LAPACK: getrs).
/// Shapes: (..., n, n), (..., n), (..., n, k) -> (..., n, k). `x` may be `b`.
/// A system with a zero pivot, invalid pivots or a non-finite value gets that status, and NaN.
void lu_solve(Context& ctx, const ConstView& factors, const ConstView& pivots, const ConstView& b,
              const View& x, const LuSolveOptions& options = {});
Tensor lu_solve(Context& ctx, const ConstView& factors, const ConstView& pivots, const ConstView& b,
                const LuSolveOptions& options = {});

/// The same for a stack of vectors: (..., n, n), (..., n), (..., n) -> (..., n).
void lu_solve_vector(Context& ctx, const ConstView& factors, const ConstView& pivots,
                     const ConstView& b, const View& x, const LuSolveOptions& options = {});
Tensor lu_solve_vector(Context& ctx, const ConstView& factors, const ConstView& pivots,
                       const ConstView& b, const LuSolveOptions& options = {});

const Op& lu_op();
const Op& lu_solve_op();
const Op& lu_solve_vector_op();
Options to_options(const LuOptions& options);
Options to_options(const LuSolveOptions& options);

}  // namespace shoal
