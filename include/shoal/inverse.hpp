#pragma once

#include <cstddef>
#include <optional>

#include "shoal/op.hpp"

namespace shoal {

struct InverseOptions {
  /// Receives one int32 Status per matrix. Without it, a failed matrix throws NumericalError.
  std::optional<View> status = std::nullopt;
  Singular singular = Singular::working_precision;
};

/// Inverts each matrix, with row scaling and partial pivoting (LAPACK: getrf, getri).
/// Shapes: (..., n, n) -> (..., n, n). `x` may be `a`.
/// A singular or non-finite matrix gets that status, and NaN in `x`.
void inverse(Context& ctx, const ConstView& a, const View& x, const InverseOptions& options = {});
Tensor inverse(Context& ctx, const ConstView& a, const InverseOptions& options = {});

std::size_t inverse_workspace_size(const Context& ctx, const ConstView& a, const View& x);

const Op& inverse_op();
Options to_options(const InverseOptions& options);

}  // namespace shoal
