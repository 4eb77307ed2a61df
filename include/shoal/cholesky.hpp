#pragma once

// Hermitian positive definite matrices. Only one triangle of a matrix or a factor is read.

#include <optional>

#include "shoal/op.hpp"

namespace shoal {

struct CholeskyOptions {
  /// Receives one int32 Status per matrix. Without it, a failed matrix throws NumericalError.
  std::optional<View> status = std::nullopt;
  /// Reads the upper triangle, and factors it as U^H U.
  bool upper = false;
  Singular singular = Singular::working_precision;
};

struct CholeskySolveOptions {
  std::optional<View> status = std::nullopt;
  /// As given to cholesky().
  bool upper = false;
};

/// Factors each matrix as L L^H (LAPACK: potrf), with zeros in the other triangle. The imaginary
/// parts of the diagonal are not read. Shapes: (..., n, n) -> (..., n, n). `factor` may be `a`.
/// A matrix that is not positive definite, singular or non-finite gets that status, and NaN.
void cholesky(Context& ctx, const ConstView& a, const View& factor,
              const CholeskyOptions& options = {});
Tensor cholesky(Context& ctx, const ConstView& a, const CholeskyOptions& options = {});

/// Solves a[i] x[i] = b[i] with the factor of a[i] (LAPACK: potrs).
/// Shapes: (..., n, n), (..., n, k) -> (..., n, k). `x` may be `b`.
void cholesky_solve(Context& ctx, const ConstView& factor, const ConstView& b, const View& x,
                    const CholeskySolveOptions& options = {});
Tensor cholesky_solve(Context& ctx, const ConstView& factor, const ConstView& b,
                      const CholeskySolveOptions& options = {});

/// The same for a stack of vectors: (..., n, n), (..., n) -> (..., n).
void cholesky_solve_vector(Context& ctx, const ConstView& factor, const ConstView& b, const View& x,
                           const CholeskySolveOptions& options = {});
Tensor cholesky_solve_vector(Context& ctx, const ConstView& factor, const ConstView& b,
                             const CholeskySolveOptions& options = {});

/// Inverts each matrix through its factor (LAPACK: potrf, potri). `x` is whole, exactly Hermitian,
/// and may be `a`. Statuses are those of cholesky().
void definite_inverse(Context& ctx, const ConstView& a, const View& x,
                      const CholeskyOptions& options = {});
Tensor definite_inverse(Context& ctx, const ConstView& a, const CholeskyOptions& options = {});

const Op& cholesky_op();
const Op& cholesky_solve_op();
const Op& cholesky_solve_vector_op();
const Op& definite_inverse_op();
Options to_options(const CholeskyOptions& options);
Options to_options(const CholeskySolveOptions& options);

}  // namespace shoal
