#pragma once

// If both sides of a sparse matrix are scaled wildly, bringing each line to about 1 can still leave
// only tiny entries to pivot on. The cure is a scaling in which one entry of every row and column,
// all different, is about 1, and none is larger. The Hungarian method finds it from the exponents.

#include <algorithm>
#include <limits>

#include "solvers/scaling.hpp"

namespace shoal {

/// The greatest of these exponents, less the least.
SHOAL_HOST_DEVICE inline int spread_of(const int* exponents, int n) {
  int least = 0;
  int greatest = 0;
  for (int i = 1; i < n; ++i) {
    least = std::min(least, exponents[i] - exponents[0]);
    greatest = std::max(greatest, exponents[i] - exponents[0]);
  }
  return greatest - least;
}

/// Whether a scaling is wild enough on both sides that a solver needs the matching. The CPU's fast
/// kernels hand over a part of these matrices, so that rounding cannot make the two disagree.
template <class T>
SHOAL_HOST_DEVICE bool is_wild_scaling(const int* rows, const int* cols, int n) {
  return std::min(spread_of(rows, n), spread_of(cols, n)) >
         std::numeric_limits<Real<T>>::digits / 2;
}

/// Improves what find_scaling() gave, on one thread. `spare` has room for 4n integers.
template <class T>
SHOAL_HOST_DEVICE void scale_to_matching(const Stack<const T>& a, int* rows, int* cols,
                                         int* spare) {
  constexpr int kNone = -1;
  constexpr int kUnreachable = std::numeric_limits<int>::max();
  const auto n = static_cast<int>(a.rows);
  constexpr int kHarmless = 4;
  if (std::max(spread_of(rows, n), spread_of(cols, n)) <= kHarmless) return;
  // For each column: its row, how far below 1 its best entry in the visited rows is, the column
  // whose row has that entry, and whether it is visited itself.
  int* const owners = spare;
  int* const gaps = owners + n;
  int* const sources = gaps + n;
  int* const visited = sources + n;
  for (int j = 0; j < n; ++j) owners[j] = kNone;
  for (int root = 0; root < n; ++root) {
    for (int j = 0; j < n; ++j) {
      gaps[j] = kUnreachable;
      visited[j] = 0;
    }
    int last = kNone;
    for (int row = root; row != kNone; row = owners[last]) {
      int nearest = kNone;
      for (int j = 0; j < n; ++j) {
        if (visited[j] != 0) continue;
        const int exponent = exponent_of(a(row, j));
        if (const int gap = -(exponent + rows[row] + cols[j]);
            exponent != kZeroExponent && gap < gaps[j]) {
          gaps[j] = gap;
          sources[j] = last;
        }
        // A free column ends the search.
        if (nearest == kNone || gaps[j] < gaps[nearest] ||
            (gaps[j] == gaps[nearest] && owners[j] == kNone)) {
          nearest = j;
        }
      }
      const int step = gaps[nearest];
      if (step == kUnreachable) return;  // The zeros alone make the matrix singular.
      rows[root] += step;
      for (int j = 0; j < n; ++j) {
        if (visited[j] != 0) {
          rows[owners[j]] += step;
          cols[j] -= step;
        } else if (gaps[j] != kUnreachable) {
          gaps[j] -= step;
        }
      }
      visited[nearest] = 1;
      last = nearest;
    }
    for (; last != kNone; last = sources[last]) {
      owners[last] = sources[last] == kNone ? root : owners[sources[last]];
    }
  }
}

}  // namespace shoal
