#pragma once

// Moves a block's matrices between global and shared memory. Neighbouring threads take neighbouring
// addresses whether the matrices are row-major, column-major or interleaved.

#include <cuda_pipeline_primitives.h>

#include <type_traits>

#include "src/cuda/launch.cuh"
#include "src/cuda/matrices.hpp"

namespace shoal::cuda {

/// Matrices in shared memory, row-major.
template <class T>
struct SharedMatrices {
  T* first;
  int pitch;
  /// In bytes, since other data may lie between them.
  int distance;

  constexpr T* operator[](int matrix) const {
    return reinterpret_cast<T*>(reinterpret_cast<std::byte*>(first) + matrix * distance);
  }
};

/// A block has at most 2^15 elements of one operand, and no matrix is empty.
template <class T>
class Stage {
  using Value = std::remove_const_t<T>;

 public:
  Stage(const Matrices<T>& matrices, int per_block)
      : matrices_(matrices),
        interleaved_(matrices.is_interleaved()),
        columnwise_(matrices.core.is_columnwise()),
        elements_(per_block * static_cast<int>(matrices.core.rows * matrices.core.cols)) {
    const auto rows = static_cast<int>(matrices.core.rows);
    const auto cols = static_cast<int>(matrices.core.cols);
    const SmallDivisor line(columnwise_ ? rows : cols);
    fastest_ = interleaved_ ? SmallDivisor(per_block) : line;
    middle_ = interleaved_ ? line : SmallDivisor(columnwise_ ? cols : rows);
  }

  /// Calls `body(matrix, element, its shared copy)` for this thread's share of `count` matrices
  /// from position `first` on.
  template <class Body>
  __device__ void visit(Index first, int count, const SharedMatrices<Value>& shared,
                        const Body& body) const {
    for (int i = static_cast<int>(threadIdx.x); i < elements_; i += static_cast<int>(blockDim.x)) {
      const auto [rest, fast] = fastest_.divide(i);
      const auto [slow, middle] = middle_.divide(rest);
      const int matrix = interleaved_ ? fast : slow;
      if (matrix >= count) continue;
      const int along = interleaved_ ? middle : fast;
      const int across = interleaved_ ? slow : middle;
      const int row = columnwise_ ? along : across;
      const int col = columnwise_ ? across : along;
      body(matrix, matrices_[first + matrix](row, col), shared[matrix][row * shared.pitch + col]);
    }
  }

  /// Starts to load. All of a thread's loads are then under way at once, in no registers.
  __device__ void fetch(Index first, int count, const SharedMatrices<Value>& shared) const {
    visit(first, count, shared, [](int, T& element, Value& copy) {
      using Part = Real<T>;  // A complex value is aligned only like its parts.
#pragma unroll
      for (int part = 0; part < kParts<T>; ++part) {
        __pipeline_memcpy_async(reinterpret_cast<Part*>(&copy) + part,
                                reinterpret_cast<const Part*>(&element) + part, sizeof(Part));
      }
    });
  }

 private:
  Matrices<T> matrices_;
  bool interleaved_;
  bool columnwise_;
  int elements_;
  SmallDivisor fastest_;
  SmallDivisor middle_;
};

/// Waits until the whole block can read all that it has fetched.
__device__ inline void finish_fetching() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

}  // namespace shoal::cuda
