#pragma once

#include <optional>

#include "shoal/op.hpp"

namespace shoal {

struct SvdvalsOptions {
  /// Receives one int32 Status per matrix. Without it, a failed matrix throws NumericalError.
  std::optional<View> status = std::nullopt;
};

struct SvdOptions {
  std::optional<View> status = std::nullopt;
  /// Whether u and vh are square, and not (m, k) and (k, n).
  bool full_matrices = true;
};

/// Of Tensors, or of Sharded ones.
template <class Array>
struct SvdResult {
  Array u;
  Array s;
  Array vh;
};

/// Factors each a[i], of any shape and rank, as u[i] diag(s[i]) vh[i] (LAPACK: gesvd).
/// Shapes, with k = min(m, n): (..., m, n) -> (..., m, m), (..., k), (..., n, n). `s` is real and
/// descends. The columns of u and the rows of vh are orthonormal. A matrix that is not finite or
/// does not converge gets that status, and NaN.
void svd(Context& ctx, const ConstView& a, const View& u, const View& s, const View& vh,
         const SvdOptions& options = {});
SvdResult<Tensor> svd(Context& ctx, const ConstView& a, const SvdOptions& options = {});

/// The singular values alone.
void svdvals(Context& ctx, const ConstView& a, const View& s, const SvdvalsOptions& options = {});
Tensor svdvals(Context& ctx, const ConstView& a, const SvdvalsOptions& options = {});

const Op& svd_op();
const Op& svdvals_op();
Options to_options(const SvdOptions& options);
Options to_options(const SvdvalsOptions& options);

}  // namespace shoal
