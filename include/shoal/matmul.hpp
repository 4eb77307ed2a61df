#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>

#include "shoal/op.hpp"

namespace shoal {

/// What is done to each matrix of an operand before it is multiplied.
enum class Transform : std::uint8_t { none, transpose, conjugate, adjoint };

struct MatmulOptions {
  /// Must be real for real dtypes. As in BLAS, alpha = 0 leaves `a` and `b` unread.
  std::complex<double> alpha = 1.0;
  /// Likewise: beta = 0 leaves the output's old values unread.
  std::complex<double> beta = 0.0;
  Transform transform_a = Transform::none;
  Transform transform_b = Transform::none;
};

struct MatvecOptions {
  std::complex<double> alpha = 1.0;
  std::complex<double> beta = 0.0;
  Transform transform_a = Transform::none;
};

/// c[i] = alpha a[i] b[i] + beta c[i] (BLAS: gemm). NaN propagates.
/// Shapes after the transforms: (..., m, k), (..., k, n) -> (..., m, n). `c` overlaps no input.
void matmul(Context& ctx, const ConstView& a, const ConstView& b, const View& c,
            const MatmulOptions& options = {});
Tensor matmul(Context& ctx, const ConstView& a, const ConstView& b,
              const MatmulOptions& options = {});

/// The same for a stack of vectors (BLAS: gemv): (..., m, k), (..., k) -> (..., m).
void matvec(Context& ctx, const ConstView& a, const ConstView& x, const View& y,
            const MatvecOptions& options = {});
Tensor matvec(Context& ctx, const ConstView& a, const ConstView& x,
              const MatvecOptions& options = {});

std::size_t matmul_workspace_size(const Context& ctx, const ConstView& a, const ConstView& b,
                                  const View& c, const MatmulOptions& options = {});
std::size_t matvec_workspace_size(const Context& ctx, const ConstView& a, const ConstView& x,
                                  const View& y, const MatvecOptions& options = {});

const Op& matmul_op();
const Op& matvec_op();
Options to_options(const MatmulOptions& options);
Options to_options(const MatvecOptions& options);

}  // namespace shoal
