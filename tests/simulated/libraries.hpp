#pragma once

// The handles and checks that the stand-ins for cuBLAS and cuSOLVER share.

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "src/cpu/blas.hpp"
#include "tests/simulated/device.hpp"

// NOLINTBEGIN(readability-identifier-naming)
struct cublasContext {
  int device = shoal::simulated::current_device();
  cudaStream_t stream = nullptr;
};

struct cusolverDnContext : cublasContext {};
// NOLINTEND(readability-identifier-naming)

namespace shoal::simulated {

using Int = const int&;
using Char = const char&;
using Long = long long;

inline char letter(cublasOperation_t operation) { return "NTC"[operation]; }

template <class T>
void require_array(const T* data, Long count) {
  require(count >= 0 && is_device_memory(data, static_cast<std::size_t>(count) * sizeof(T)),
          "an array is not inside an allocation on the device");
  require(reinterpret_cast<std::uintptr_t>(data) % alignof(T) == 0, "an array is misaligned");
}

/// Returns the number of elements that the matrix spans.
template <class T>
Long require_matrix(const T* data, int rows, int cols, int leading_dimension,
                    cublasOperation_t operation = CUBLAS_OP_N) {
  if (operation != CUBLAS_OP_N) std::swap(rows, cols);
  require(rows > 0 && cols > 0, "a matrix is empty");
  require(leading_dimension >= rows, "a leading dimension is less than the number of rows");
  const Long span = Long{cols - 1} * leading_dimension + rows;
  require_array(data, span);
  return span;
}

/// Queues `work(i)` for each matrix of a call that reaches `elements` in each.
template <class Work>
void enqueue_batch(const cublasContext* handle, int count, Long elements, const Work& work) {
  require(handle->device == current_device(), "a handle was made on another GPU");
  require(count >= 1 && count <= 65535, "a call has no matrices, or more than 65535");
  require(count == 1 || count * elements < Long{1} << 31, "a batch has 2^31 elements or more");
  enqueue(handle->stream, [=] {
    const cpu::BlasThreads alone(1);
    for (Long i = 0; i < count; ++i) work(i);
  });
}

/// R is the type of an element's parts.
template <class R, class T>
bool is_finite(const T* data, Long count) {
  return std::all_of(reinterpret_cast<const R*>(data), reinterpret_cast<const R*>(data + count),
                     [](R part) { return std::isfinite(part); });
}

}  // namespace shoal::simulated
