#pragma once

#include "shoal/matmul.hpp"

namespace shoal {

/// The inverse of to_options(), for matmul and matvec alike.
MatmulOptions matmul_options(const Options& options);

constexpr bool transposes(Transform transform) {
  return transform == Transform::transpose || transform == Transform::adjoint;
}

constexpr bool conjugates(Transform transform) {
  return transform == Transform::conjugate || transform == Transform::adjoint;
}

}  // namespace shoal
