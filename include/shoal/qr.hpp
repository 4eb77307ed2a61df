#pragma once

#include <cstdint>
#include <optional>

#include "shoal/op.hpp"

namespace shoal {

/// The shapes of q and r for an m by n matrix, with k = min(m, n).
enum class QrMode : std::uint8_t {
  reduced,   ///< (m, k) and (k, n).
  complete,  ///< (m, m) and (m, n).
  r,         ///< (m, 0) and (k, n): q is not formed.
};

struct QrOptions {
  /// Receives one int32 Status per matrix. Without it, a failed matrix throws NumericalError.
  std::optional<View> status = std::nullopt;
  QrMode mode = QrMode::reduced;
};

/// Of Tensors, or of Sharded ones.
template <class Array>
struct QrResult {
  Array q;
  Array r;
};

/// Factors each a[i], of any shape and rank, as q[i] r[i] by Householder reflections (LAPACK:
/// geqrf, orgqr). q has orthonormal columns. r is upper triangular, with a real diagonal of either
/// sign. A matrix that is not finite gets that status, and NaN.
void qr(Context& ctx, const ConstView& a, const View& q, const View& r,
        const QrOptions& options = {});
QrResult<Tensor> qr(Context& ctx, const ConstView& a, const QrOptions& options = {});

const Op& qr_op();
Options to_options(const QrOptions& options);

}  // namespace shoal
