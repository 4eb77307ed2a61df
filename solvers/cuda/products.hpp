#pragma once

// What the host code of matmul hands to its kernels. T is an OnDevice type.

#include "src/cuda/complex.hpp"
#include "src/cuda/matrices.hpp"
#include "src/cuda/runtime.hpp"

namespace shoal::cuda {

/// c = alpha a b + beta c, for `count` positions.
template <class T>
struct Products {
  /// The largest extent that multiply() takes.
  static constexpr Index kMaxSize = 32;
  /// A grid has under 2^31 blocks.
  static constexpr Index kMaxCount = Index{1} << 30;

  Matrices<const T> a;
  Matrices<const T> b;
  Matrices<T> c;
  T alpha;
  T beta;
  bool conjugate_a;
  bool conjugate_b;
  Index count;

  void multiply(const Queue& queue) const;

  /// c = beta c, at any size.
  void scale_output(const Queue& queue) const;
};

}  // namespace shoal::cuda
