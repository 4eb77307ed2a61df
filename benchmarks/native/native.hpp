#pragma once

// The contestants that are compiled for this very processor. Their library exports only these
// functions, so that none of its code can stand in for shoal's.

#include <cstddef>
#include <span>

#include "benchmarks/problem.hpp"

namespace race::native {

/// "5.0.0, AVX512, ...".
const char* eigen_version();

/// Whether the build holds Eigen's fixed-size code for this size.
bool eigen_has_fixed_size(int n);

template <class T>
void run_eigen(const Batch<T>& batch);

/// Reads `a` and `b` and writes `x`, all in step, with ordinary stores and next to no arithmetic.
/// `b` is empty or as long as `x`.
void stream(std::span<const std::byte> a, std::span<const std::byte> b, std::span<std::byte> x);

}  // namespace race::native
