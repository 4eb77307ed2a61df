#pragma once

// What the host code hands to any kernel that gives each matrix a thread or a block of its own.

#include <cstddef>
#include <cstdint>

#include "src/cuda/complex.hpp"
#include "src/cuda/matrices.hpp"
#include "src/cuda/runtime.hpp"

namespace shoal::cuda {

/// The threads of a block in which each has a matrix.
inline constexpr int kSoloThreads = 32;

/// A matrix that needs more attention.
struct Flag {
  int position;
  /// From a fused kernel, the first right-hand side that it left unsolved. In the end, the status.
  int value;
};

/// Where a launch leaves its statuses: in the caller's array or, without one, as flags.
struct Report {
  Matrices<std::int32_t> status = {};
  /// Has room for every matrix, and is filled in no order.
  Flag* flags = nullptr;
  int* flag_count = nullptr;

  [[nodiscard]] constexpr bool has_status() const { return status.core.data != nullptr; }
};

/// Scratch: one slot for each matrix that is worked on at a time. With no memory, the slots are
/// shared memory.
struct Slots {
  std::byte* memory;
  std::size_t bytes_each;
  int count;
};

/// The arrays through which the libraries reach the system in each slot.
template <class T>
struct VendorArrays {
  T** factors;
  /// Null unless the libraries also invert. Each is the identity at first, and is then solved for
  /// with the transposed factors.
  T** inverses;
  /// One array, with a pointer for each matrix, for each `sides_per_call` right-hand sides.
  T** sides;
  int sides_per_call;
  int* pivots;
  int* info;
};

}  // namespace shoal::cuda
