#pragma once

// The cheap look at a matrix that tells whether it can do without scaling.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "src/cuda/complex.hpp"
#include "src/cuda/team.cuh"

namespace shoal::cuda {

/// The leading bits of a magnitude, which are ordered like it. NaN comes last.
template <class T>
__device__ int size_key(T value) {
  if constexpr (sizeof(Real<T>) == sizeof(float)) {
    return std::bit_cast<int>(magnitude(value)) & 0x7fffffff;
  } else {
    return static_cast<int>(std::bit_cast<std::uint64_t>(magnitude(value)) >> 32) & 0x7fffffff;
  }
}

template <class T>
__device__ Real<T> size_of_key(int key) {
  if constexpr (sizeof(Real<T>) == sizeof(float)) {
    return std::bit_cast<float>(key);
  } else {
    return std::bit_cast<double>(static_cast<std::uint64_t>(key) << 32);
  }
}

/// Keys of the largest magnitudes in a matrix's rows and columns. NaN fails each test.
template <class T>
struct LineSizes {
  int heaviest = 0;
  int lightest_row = std::numeric_limits<int>::max();
  int lightest_column = std::numeric_limits<int>::max();

  constexpr LineSizes operator+(const LineSizes& other) const {
    return {std::max(heaviest, other.heaviest), std::min(lightest_row, other.lightest_row),
            std::min(lightest_column, other.lightest_column)};
  }

  /// Far from both overflow and underflow.
  static __device__ bool is_in_range(int key) {
    constexpr Real<T> kRange = sizeof(Real<T>) == sizeof(float) ? 0x1p24 : 0x1p200;
    return size_of_key<T>(key) < kRange && size_of_key<T>(key) > 1 / kRange;
  }

  [[nodiscard]] __device__ bool are_in_range() const {
    return is_in_range(heaviest) && is_in_range(lightest_column);
  }

  [[nodiscard]] __device__ bool is_like_heaviest(int key) const {
    return size_of_key<T>(heaviest) <= 8 * size_of_key<T>(key);
  }
};

/// Reads an n by n matrix through `entry(i, j)`, and calls `on_column(j, key)` for each column.
template <class T, class Team, class Entry, class OnColumn>
__device__ LineSizes<T> measure_lines(const Team& team, int n, const Entry& entry,
                                      const OnColumn& on_column) {
  LineSizes<T> found;
  share(team, n, [&](int line) {
    int in_row = 0;
    int in_column = 0;
#pragma unroll 4
    for (int i = 0; i < n; ++i) {
      in_row = std::max(in_row, size_key<T>(entry(line, i)));
      in_column = std::max(in_column, size_key<T>(entry(i, line)));
    }
    on_column(line, in_column);
    found = found + LineSizes<T>{in_row, in_row, in_column};
  });
  team.sync();
  return team.reduce(found, Plus());
}

}  // namespace shoal::cuda
