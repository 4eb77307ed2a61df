#pragma once

// What the host code of inverse and solve hands to their kernels. T is an OnDevice type.

#include <cstddef>
#include <cstdint>

#include "src/cuda/complex.hpp"
#include "src/cuda/matrices.hpp"
#include "src/cuda/runtime.hpp"

namespace shoal::cuda {

/// A matrix that needs more attention.
struct Flag {
  int position;
  /// From a fused kernel, the first right-hand side that it left unsolved. In the end, the status.
  int value;
};

/// One launch's part of a batch.
template <class T>
struct Systems {
  Matrices<const T> a;
  /// Has no columns in an inversion.
  Matrices<const T> b;
  Matrices<T> x;
  Matrices<std::int32_t> status;
  int count;
  bool inverts;
  /// Whether only a pivot of exactly zero is singular.
  bool exact;
  /// Has room for every matrix, and is filled in no order.
  Flag* flags;
  int* flag_count;

  [[nodiscard]] constexpr int size() const { return static_cast<int>(a.core.rows); }
  [[nodiscard]] constexpr int sides() const { return static_cast<int>(b.core.cols); }
};

/// Scratch for the careful path: one slot for each matrix that it works on at a time.
struct Slots {
  std::byte* memory;
  std::size_t bytes_each;
  int count;
};

/// The arrays through which the libraries reach each slot's scaled system.
template <class T>
struct VendorArrays {
  T** factors;
  /// Null unless the libraries also invert. Each is the identity at first, and is then solved for
  /// with the transposed factors.
  T** inverses;
  /// One array of Systems::count pointers for each `sides_per_call` right-hand sides.
  T** sides;
  int sides_per_call;
  int* pivots;
  int* info;
};

/// The path that decides statuses: it scales a system, has it solved, and tests the result.
template <class T>
struct Careful {
  static std::size_t slot_bytes(int n, int sides);

  /// Where the pointers of `arrays` lead in one slot, for a library that takes them from the host.
  struct Operands {
    T* factors;
    T* inverse;
    T* sides;
  };
  static Operands operands(std::byte* slot, int n, int sides);

  /// Before the libraries' calls, and after them. The second flags the matrices that failed.
  static void prepare(const Queue& queue, const Systems<T>& systems, const Slots& slots,
                      const VendorArrays<T>& arrays);
  static void conclude(const Queue& queue, const Systems<T>& systems, const Slots& slots,
                       const VendorArrays<T>& arrays);

  /// Does the flagged matrices from the start. With no memory, the slots are shared memory.
  static void redo_flagged(const Queue& queue, const Systems<T>& systems, const Slots& slots);
};

/// The fused kernels. They finish the matrices that they can vouch for, and flag the others.
template <class T>
struct Fused {
  static bool covers(const Queue& queue, int n);
  static void run(const Queue& queue, const Systems<T>& systems);
};

}  // namespace shoal::cuda
