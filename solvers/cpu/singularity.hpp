#pragma once

#include "src/stack.hpp"

namespace shoal::cpu {

template <class T>
bool is_finite(const Stack<const T>& matrix);

/// Whether x can be trusted as the inverse of a: the test of singularity to working precision.
/// Scaling the rows or columns of a does not change it.
template <class T>
bool passes_inverse_test(const Stack<const T>& a, const Stack<const T>& x);

}  // namespace shoal::cpu
