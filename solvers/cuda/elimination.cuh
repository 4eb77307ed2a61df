#pragma once

// Elimination of one matrix in the registers of a team: one thread, part of a warp, a warp or a
// block. Rows are never exchanged. A pivot's row stays where it is, and is put in its place when
// the result goes back to shared memory.

#include <array>
#include <cstdint>
#include <type_traits>

#include "solvers/cuda/line_sizes.cuh"
#include "solvers/matching.hpp"
#include "src/cuda/complex.hpp"
#include "src/cuda/team.cuh"

namespace shoal::cuda {

/// A team of Down by Across threads, for n up to Size. Rows and columns are dealt out in turn, and
/// the threads that share a column are neighbours in one warp.
template <int Size, int Down, int Across>
struct Tiling {
  static_assert(Size % Down == 0 && Size % Across == 0 && Down <= kWarpSize);
  static constexpr int kSize = Size;
  static constexpr int kDown = Down;
  static constexpr int kAcross = Across;
  static constexpr int kRows = Size / Down;
  static constexpr int kCols = Size / Across;
  static constexpr int kThreads = Down * Across;
  /// Odd, so that a team finds a column in different banks.
  static constexpr int kPitch = kThreads == 1 ? Size : Size | 1;
  using Team = std::conditional_t<kThreads <= kWarpSize, Lanes<kThreads>, Block>;
};

/// A team's shared memory.
template <class T, class Shape>
struct TeamMemory {
  static constexpr int kSize = Shape::kSize;
  static constexpr int kExchanged = Shape::kThreads == 1 ? 0 : kSize;

  std::array<T, kSize * Shape::kPitch> matrix;
  /// Of the pivots, by step.
  std::array<T, kSize> reciprocals;
  /// The current pivot's column and row.
  std::array<T, kExchanged> column;
  std::array<T, kExchanged> row;
  /// For rows, for columns, and twice as many spare ones.
  std::array<int, 4 * kSize> exponents;
  /// The key of each column's largest magnitude.
  std::array<int, kSize> weights;
  std::array<std::uint8_t, kSize> row_of_step;
  std::array<std::uint8_t, kSize> step_of_row;
  bool trusted;

  /// An odd number of words, which puts the same element of neighbouring teams in different banks.
  static constexpr int distance() {
    return static_cast<int>((sizeof(TeamMemory) / sizeof(Real<T>) | 1) * sizeof(Real<T>));
  }

  constexpr T& at(int i, int j) { return matrix[i * Shape::kPitch + j]; }
  constexpr Stack<T> stack(int n) { return {matrix.data(), n, n, 0, Shape::kPitch, 1}; }
  constexpr int* row_exponents() { return exponents.data(); }
  constexpr int* column_exponents() { return exponents.data() + kSize; }
};

template <class T, class Shape>
class Elimination {
  static constexpr int kRows = Shape::kRows;
  static constexpr int kCols = Shape::kCols;
  /// A pivot's key carries its row in these bits.
  static constexpr int kRowBits = 127;
  using Team = typename Shape::Team;

 public:
  __device__ Elimination(TeamMemory<T, Shape>& memory, int n) : memory_(memory), n_(n) {}

  [[nodiscard]] static __device__ int down() {
    return static_cast<int>(threadIdx.x % Shape::kDown);
  }
  [[nodiscard]] static __device__ int across() {
    return static_cast<int>(threadIdx.x / Shape::kDown % Shape::kAcross);
  }
  [[nodiscard]] static __device__ int row(int r) { return r * Shape::kDown + down(); }
  [[nodiscard]] static __device__ int col(int c) { return c * Shape::kAcross + across(); }

  /// Scales the matrix in shared memory, unless its rows are alike and all is well in range, and
  /// takes it into registers. Returns whether it was scaled.
  __device__ bool load() {
    const bool scaled = needs_scaling();
    if (Team().must_branch(scaled)) {
      const Stack<T> a = memory_.stack(n_);
      int* const rows = memory_.row_exponents();
      int* const cols = memory_.column_exponents();
      find_scaling<T>(Team(), a, rows, cols, cols + Shape::kSize);
      share(Team(), scaled ? 0 : n_, [&](int i) { rows[i] = cols[i] = 0; });
      Team().sync();
      scale_entries<T>(Team(), a, a, rows, cols);
    }
    unused_rows_ = 0;
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (row(r) < n_) unused_rows_ |= 1 << r;
#pragma unroll
      for (int c = 0; c < kCols; ++c) {
        a_[r][c] = row(r) < n_ && col(c) < n_ ? memory_.at(row(r), col(c)) : T{0};
      }
    }
    return scaled;
  }

  /// Whether a matrix that load() has scaled needs the careful path's scaling instead.
  [[nodiscard]] __device__ bool is_wild() const {
    return is_wild_scaling<T>(memory_.row_exponents(), memory_.column_exponents(), n_);
  }

  /// Gauss-Jordan elimination leaves in each pivot's row that row of the inverse, times the pivot,
  /// with its columns in the order of the steps. LU leaves U, and L with its sign changed.
  template <bool GaussJordan>
  __device__ void eliminate() {
#pragma unroll
    for (int c = 0; c < kCols; ++c) {
#pragma unroll 1
      for (int owner = 0; owner < Shape::kAcross && c * Shape::kAcross + owner < n_; ++owner) {
        step<GaussJordan>(c, owner);
      }
    }
    Team().sync();
  }

  /// Calls `body(value, row, column)` for this thread's entries.
  template <class Body>
  __device__ void for_each_entry(const Body& body) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int c = 0; c < kCols; ++c) {
        if (row(r) < n_ && col(c) < n_) body(a_[r][c], row(r), col(c));
      }
    }
  }

 private:
  __device__ bool needs_scaling() {
    const LineSizes<T> lines = measure_lines<T>(
        Team(), n_, [&](int i, int j) { return memory_.at(i, j); },
        [&](int column, int key) { memory_.weights[column] = key; });
    return !(lines.are_in_range() && lines.is_like_heaviest(lines.lightest_row));
  }

  /// The unused row with the largest entry, to about 4 digits, in this thread's column `c`.
  [[nodiscard]] __device__ int find_pivot(int c) const {
    int best = -1;
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const int key = (size_key(a_[r][c]) | kRowBits) - row(r);
      if ((unused_rows_ >> r & 1) != 0) best = std::max(best, key);
    }
    return kRowBits - (Lanes<Shape::kDown>().reduce(best, Larger()) & kRowBits);
  }

  /// Eliminates column `c` of the threads whose across() is `owner`.
  template <bool GaussJordan>
  __device__ __forceinline__ void step(int c, int owner) {
    const int k = c * Shape::kAcross + owner;
    const int first = GaussJordan ? 0 : c;
    const bool owns = across() == owner;
    std::array<T, kRows> pivot_column;
    std::array<T, kCols> pivot_row;
    int p = 0;
    T pivot;
    if constexpr (Shape::kThreads == 1) {
      p = find_pivot(c);
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        pivot_column[r] = a_[r][c];
#pragma unroll
        for (int j = first; j < kCols; ++j)
          pivot_row[j] = r == 0 || r == p ? a_[r][j] : pivot_row[j];
      }
      pivot = pivot_row[c];
      memory_.row_of_step[k] = static_cast<std::uint8_t>(p);
    } else {
      if (Shape::kThreads <= kWarpSize ||
          static_cast<int>(threadIdx.x) / kWarpSize == owner * Shape::kDown / kWarpSize) {
        p = find_pivot(c);
      }
      if (owns) {
#pragma unroll
        for (int r = 0; r < kRows; ++r) memory_.column[row(r)] = a_[r][c];
        if (down() == 0) memory_.row_of_step[k] = static_cast<std::uint8_t>(p);
      }
      Team().sync();
      p = memory_.row_of_step[k];
      pivot = memory_.column[p];
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        pivot_column[r] = memory_.column[row(r)];
        if (row(r) != p) continue;
#pragma unroll
        for (int j = first; j < kCols; ++j) memory_.row[col(j)] = a_[r][j];
      }
      Team().sync();
#pragma unroll
      for (int j = first; j < kCols; ++j) pivot_row[j] = memory_.row[col(j)];
    }

    const T inverse = reciprocal(pivot);
    if (Team().rank() == 0) {
      memory_.step_of_row[p] = static_cast<std::uint8_t>(k);
      memory_.reciprocals[k] = inverse;
    }
    if (p % Shape::kDown == down()) unused_rows_ &= ~(1 << p / Shape::kDown);
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const bool changes = GaussJordan ? row(r) != p : (unused_rows_ >> r & 1) != 0;
      const T factor = changes ? pivot_column[r] * -inverse : T{0};
#pragma unroll
      for (int j = first; j < kCols; ++j) {
        if (j != c || (!owns && (GaussJordan || across() > owner))) {
          a_[r][j] = mul_add(factor, pivot_row[j], a_[r][j]);
        }
      }
      if (owns && (changes || GaussJordan)) a_[r][c] = changes ? factor : T{1};
    }
  }

  TeamMemory<T, Shape>& memory_;
  int n_;
  /// A bit for each of this thread's rows that has not given a pivot.
  int unused_rows_ = 0;
  std::array<std::array<T, kCols>, kRows> a_;
};

}  // namespace shoal::cuda
