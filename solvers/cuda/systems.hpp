#pragma once

// What the host code of inverse and solve hands to their kernels. T is an OnDevice type.

#include <cstddef>

#include "solvers/cuda/per_matrix.hpp"

namespace shoal::cuda {

/// One launch's part of a batch.
template <class T>
struct Systems {
  Matrices<const T> a;
  /// Has no columns in an inversion.
  Matrices<const T> b;
  Matrices<T> x;
  Report report;
  int count;
  bool inverts;
  /// Whether only a pivot of exactly zero is singular.
  bool exact;

  [[nodiscard]] constexpr int size() const { return static_cast<int>(a.core.rows); }
  [[nodiscard]] constexpr int sides() const { return static_cast<int>(b.core.cols); }
};

/// The path that decides statuses: it scales a system that needs it, has it solved, and tests the
/// result.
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

  /// Before the libraries' calls, and after them.
  static void prepare(const Queue& queue, const Systems<T>& systems, const Slots& slots,
                      const VendorArrays<T>& arrays);
  static void conclude(const Queue& queue, const Systems<T>& systems, const Slots& slots,
                       const VendorArrays<T>& arrays);

  /// Does the flagged matrices from the start.
  static void redo_flagged(const Queue& queue, const Systems<T>& systems, const Slots& slots);
};

/// The fused kernels. They finish the matrices that they can vouch for, and flag the others.
template <class T>
struct Fused {
  static bool covers(const Queue& queue, int n);
  static void run(const Queue& queue, const Systems<T>& systems);
};

}  // namespace shoal::cuda
