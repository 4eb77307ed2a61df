#pragma once

#include <numeric>

#include "src/arena.hpp"

namespace shoal::cpu {

/// Where LAPACK's exchanges would have put the rows of a panel, which do not move.
class Interchanges {
 public:
  Interchanges(int n, Arena& arena)
      : n_(n),
        pivots_(arena.take<int>(n)),
        rows_(arena.take<int>(n)),
        places_(arena.take<int>(n)) {}

  void reset() {
    std::iota(rows_, rows_ + n_, 0);
    std::iota(places_, places_ + n_, 0);
  }

  /// Makes `row` the pivot of a step.
  void choose(int step, int row) {
    const int place = places_[row];
    const int displaced = rows_[step];
    pivots_[step] = place + 1;
    rows_[place] = displaced;
    places_[displaced] = place;
    rows_[step] = row;
    places_[row] = step;
  }

  /// Notes that the exchange of a step has been made, and returns its other place. Choices can go
  /// on once all have been.
  int settle(int step) {
    const int place = pivots_[step] - 1;
    rows_[place] = places_[place] = place;
    return place;
  }

  /// As LAPACK gives them, counted from 1.
  [[nodiscard]] int* pivots() const { return pivots_; }
  [[nodiscard]] int row_at(int place) const { return rows_[place]; }

 private:
  int n_;
  int* pivots_;
  int* rows_;
  int* places_;
};

}  // namespace shoal::cpu
