#include "benchmarks/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace race {
namespace {

struct Cell {
  std::string heading;
  std::string text;
  /// The least width of the column.
  std::size_t width = 8;
};

Cell time_cell(const Result& result) {
  const double time = result.nanoseconds;
  const std::string number = fmt::format("{:.{}f}", time, time < 1 ? 3 : time < 100 ? 1 : 0);
  if (result.outcome == Outcome::absent) return {result.name, "-"};
  if (result.outcome == Outcome::wrong) return {result.name, number + " wrong", 11};
  if (result.outcome == Outcome::eliminated) return {result.name, "~" + number};
  return {result.name, number};
}

/// How many times as fast as `other` shoal is.
std::optional<double> ratio(const Row& row, const Result* other) {
  if (other == nullptr || row.shoal.outcome != Outcome::finished) return std::nullopt;
  return other->nanoseconds / row.shoal.nanoseconds;
}

std::vector<Cell> cells_of(const Row& row) {
  const auto ratio_text = [&](const Result* other) {
    const std::optional<double> value = ratio(row, other);
    return value ? fmt::format("{:.2f}", *value) : "-";
  };
  const std::optional<double> share = ratio(row, &row.copy);
  std::vector<Cell> cells{{"n", std::to_string(row.n), 3},
                          time_cell(row.shoal),
                          time_cell(row.copy),
                          {"of bandwidth", share ? fmt::format("{:.0f}%", 100 * *share) : "-"}};
  if (row.peers.empty()) return cells;
  const Result* best = row.best_peer();
  cells.push_back({"best peer", best != nullptr ? best->name : "-", 16});
  cells.push_back({"ratio", ratio_text(best), 5});
  if (std::ranges::count(row.peers, Kind::linked_lapack, &Result::kind) > 0) {
    cells.push_back({"to linked", ratio_text(row.best_peer(Kind::linked_lapack))});
  }
  for (const Result& peer : row.peers) cells.push_back(time_cell(peer));
  return cells;
}

template <class Text>
void print_line(const std::vector<Cell>& cells, Text text) {
  for (const Cell& cell : cells) {
    const std::size_t width = std::max(cell.width, cell.heading.size());
    fmt::print("| {:>{}} ", text(cell, width), width);
  }
  fmt::print("|\n");
}

}  // namespace

const Result* Row::best_peer(std::optional<Kind> kind) const {
  const Result* best = nullptr;
  for (const Result& peer : peers) {
    if (peer.outcome != Outcome::finished) continue;
    if (kind ? peer.kind != *kind : peer.kind == Kind::unpivoted) continue;
    if (best == nullptr || peer.nanoseconds < best->nanoseconds) best = &peer;
  }
  return best;
}

Table::Table(const std::string& title) { fmt::print("\n### {}\n\n", title); }

void Table::add(const Row& row) {
  const std::vector<Cell> cells = cells_of(row);
  if (rows_.empty()) {
    print_line(cells, [](const Cell& cell, std::size_t) { return cell.heading; });
    print_line(cells,
               [](const Cell&, std::size_t width) { return std::string(width - 1, '-') + ':'; });
  }
  print_line(cells, [](const Cell& cell, std::size_t) { return cell.text; });
  std::fflush(stdout);
  rows_.push_back(row);
}

void Table::print_summary() const {
  // Closed forms do less work than shoal, so they get a line of their own.
  for (const bool closed_form : {true, false}) {
    std::vector<std::pair<double, int>> ratios;
    double sum_of_logs = 0;
    for (const Row& row : rows_) {
      const Result* best = row.best_peer();
      const std::optional<double> value = ratio(row, best);
      if (!value || (best->kind == Kind::closed_form) != closed_form) continue;
      ratios.emplace_back(*value, row.n);
      sum_of_logs += std::log(*value);
    }
    if (ratios.empty()) continue;
    const auto [minimum, n] = std::ranges::min(ratios);
    fmt::print("\nAgainst {} at {} sizes: minimum {:.2f} (n = {}), geometric mean {:.2f}.\n",
               closed_form ? "Eigen's unpivoted closed form" : "the best peer", ratios.size(),
               minimum, n, std::exp(sum_of_logs / static_cast<double>(ratios.size())));
  }
}

}  // namespace race
