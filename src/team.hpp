#pragma once

// Code that is written for a team runs alike on one CPU thread and on cooperating GPU threads
// (src/cuda/team.cuh). All members make each call. What one writes, the others see after sync().

#include "src/stack.hpp"

namespace shoal {

/// A team of one.
struct Solo {
  [[nodiscard]] constexpr int rank() const { return 0; }
  [[nodiscard]] constexpr int size() const { return 1; }
  constexpr void sync() const {}

  /// Gives every member the combination of all their values. `combine` must commute.
  template <class Value, class Combine>
  [[nodiscard]] constexpr Value reduce(Value value, const Combine&) const {
    return value;
  }

  /// Whether `condition` holds in any member.
  [[nodiscard]] constexpr bool any(bool condition) const { return condition; }
};

struct Plus {
  template <class Value>
  constexpr Value operator()(Value a, Value b) const {
    return a + b;
  }
};

struct Larger {
  template <class Value>
  constexpr Value operator()(Value a, Value b) const {
    return a < b ? b : a;
  }
};

/// An entry in a search for the largest. Of equal ones, the first counts as larger.
struct Candidate {
  double size = 0;
  Index place = 0;

  friend constexpr bool operator<(Candidate a, Candidate b) {
    return a.size < b.size || (a.size == b.size && a.place > b.place);
  }
};

/// Shares out `body(i)` for i below `count`.
template <class Team, class Body>
SHOAL_HOST_DEVICE void share(const Team& team, int count, const Body& body) {
  for (int i = team.rank(); i < count; i += team.size()) body(i);
}

/// Shares out `body(i, j)`, with neighbouring members on neighbouring j.
template <class Team, class Body>
SHOAL_HOST_DEVICE void share(const Team& team, int rows, int cols, const Body& body) {
  if (cols == 0) return;
  const int row_step = team.size() / cols;
  const int col_step = team.size() % cols;
  for (int i = team.rank() / cols, j = team.rank() % cols; i < rows; i += row_step) {
    body(i, j);
    j += col_step;
    if (j >= cols) {
      j -= cols;
      ++i;
    }
  }
}

/// Shares out `body(i, j)` over a matrix's entries, in their order in memory.
template <class Team, class T, class Body>
SHOAL_HOST_DEVICE void share_entries(const Team& team, const Stack<T>& matrix, const Body& body) {
  const bool columnwise = matrix.is_columnwise();
  const auto lines = static_cast<int>(columnwise ? matrix.cols : matrix.rows);
  const auto length = static_cast<int>(columnwise ? matrix.rows : matrix.cols);
  share(team, lines, length,
        [&](int line, int along) { body(columnwise ? along : line, columnwise ? line : along); });
}

}  // namespace shoal
