#pragma once

namespace shoal::cpu {

/// The largest n for shoal's own LU, Cholesky and inverse. Above it, LAPACK takes over.
inline constexpr int kMaxOwnFactor = 512;

}  // namespace shoal::cpu
