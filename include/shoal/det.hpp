#pragma once

// One number for each matrix: (..., n, n) -> (...). A singular matrix is not a failure here. A
// non-finite one gets that status, and NaN.

#include <optional>

#include "shoal/op.hpp"

namespace shoal {

struct DetOptions {
  /// Receives one int32 Status per matrix. Without it, a failed matrix throws NumericalError.
  std::optional<View> status = std::nullopt;
};

template <class Array>
struct SlogdetResult {
  Array sign;
  Array logabsdet;
};

/// Nothing overflows or underflows on the way. A result too large for the dtype is non-finite.
void det(Context& ctx, const ConstView& a, const View& determinant, const DetOptions& options = {});
Tensor det(Context& ctx, const ConstView& a, const DetOptions& options = {});

/// The determinant as sign exp(logabsdet), where `logabsdet` is real. Zero is (0, -inf).
void slogdet(Context& ctx, const ConstView& a, const View& sign, const View& logabsdet,
             const DetOptions& options = {});
SlogdetResult<Tensor> slogdet(Context& ctx, const ConstView& a, const DetOptions& options = {});

/// The condition number in the 1-norm, from the inverse and not from an estimate. It is real, and
/// infinite if a pivot is zero or it exceeds the dtype's range.
void cond(Context& ctx, const ConstView& a, const View& condition, const DetOptions& options = {});
Tensor cond(Context& ctx, const ConstView& a, const DetOptions& options = {});

const Op& det_op();
const Op& slogdet_op();
const Op& cond_op();
Options to_options(const DetOptions& options);

}  // namespace shoal
