#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace survey {

/// Ratios of times, under headings. Each is printed as it comes, and summarised at the end.
class Ranking {
 public:
  void add(const std::string& heading, const std::string& name, double ratio) {
    fmt::print("- {}: {}: {:.2f}\n", heading, name, ratio);
    std::fflush(stdout);
    auto group = std::ranges::find(groups_, heading, &Group::heading);
    if (group == groups_.end()) group = groups_.insert(group, {heading, {}});
    group->ratios.emplace_back(ratio, name);
  }

  void print() {
    fmt::print("\n| Ratio | Cases | Median | 90% under | Worst |\n|---|--:|--:|--:|---|\n");
    for (auto& [heading, ratios] : groups_) {
      std::ranges::sort(ratios, std::greater());
      const std::size_t count = ratios.size();
      fmt::print("| {} | {} | {:.2f} | {:.2f} | {:.2f}, {} |\n", heading, count,
                 ratios[count / 2].first, ratios[count / 10].first, ratios[0].first,
                 ratios[0].second);
    }
  }

 private:
  struct Group {
    std::string heading;
    std::vector<std::pair<double, std::string>> ratios;
  };
  std::vector<Group> groups_;
};

}  // namespace survey
