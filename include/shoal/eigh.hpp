#pragma once

#include <optional>

#include "shoal/op.hpp"

namespace shoal {

struct EighOptions {
  /// Receives one int32 Status per matrix. Without it, a failed matrix throws NumericalError.
  std::optional<View> status = std::nullopt;
  /// Whether the upper triangle holds the matrix, and not the lower.
  bool upper = false;
};

/// Of Tensors, or of Sharded ones.
template <class Array>
struct EighResult {
  Array values;
  Array vectors;
};

/// Factors each Hermitian a[i] as vectors[i] diag(values[i]) vectors[i]^H (LAPACK: syev, heev).
/// Shapes: (..., n, n) -> (..., n), (..., n, n). `values` are real and ascend. `vectors` are
/// orthonormal columns, and may be `a`. The other triangle and the imaginary parts of the diagonal
/// are ignored. A matrix that is not finite or does not converge gets that status, and NaN.
void eigh(Context& ctx, const ConstView& a, const View& values, const View& vectors,
          const EighOptions& options = {});
EighResult<Tensor> eigh(Context& ctx, const ConstView& a, const EighOptions& options = {});

/// The values alone.
void eigvalsh(Context& ctx, const ConstView& a, const View& values,
              const EighOptions& options = {});
Tensor eigvalsh(Context& ctx, const ConstView& a, const EighOptions& options = {});

const Op& eigh_op();
const Op& eigvalsh_op();
Options to_options(const EighOptions& options);

}  // namespace shoal
