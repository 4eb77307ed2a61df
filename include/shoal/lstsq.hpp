#pragma once

#include <optional>

#include "shoal/op.hpp"

namespace shoal {

struct LstsqOptions {
  /// Receives one int32 Status per matrix. Without it, a failed matrix throws NumericalError.
  std::optional<View> status = std::nullopt;
  /// Singular values of at most this times the largest count as zero. It is at least 0 and less
  /// than 1. The default is max(m, n) times machine epsilon.
  std::optional<double> rcond = std::nullopt;
};

/// Of Tensors, or of Sharded ones.
template <class Array>
struct LstsqResult {
  Array x;
  Array residuals;
  Array rank;
  Array s;
};

/// Finds the shortest x[i] that minimises |b[i] - a[i] x[i]|, for any shape and rank (LAPACK:
/// gelss). Shapes: (..., m, n), (..., m, k) -> (..., n, k), (..., k), (...), (..., min(m, n)).
/// `residuals` are each column's squared norm of b - a x, `rank` is int32, and `s` are a's singular
/// values. A problem that is not finite or does not converge gets that status, NaN, and rank 0.
void lstsq(Context& ctx, const ConstView& a, const ConstView& b, const View& x,
           const View& residuals, const View& rank, const View& s,
           const LstsqOptions& options = {});
LstsqResult<Tensor> lstsq(Context& ctx, const ConstView& a, const ConstView& b,
                          const LstsqOptions& options = {});

/// The same for a stack of vectors: b is (..., m), x is (..., n), and `residuals` is (...).
void lstsq_vector(Context& ctx, const ConstView& a, const ConstView& b, const View& x,
                  const View& residuals, const View& rank, const View& s,
                  const LstsqOptions& options = {});
LstsqResult<Tensor> lstsq_vector(Context& ctx, const ConstView& a, const ConstView& b,
                                 const LstsqOptions& options = {});

const Op& lstsq_op();
const Op& lstsq_vector_op();
Options to_options(const LstsqOptions& options);

}  // namespace shoal
