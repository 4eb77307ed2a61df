#include "cli/script/footprint.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/report.hpp"

namespace shoal::cli {
namespace {

/// Calls `visit(its source, a value, the bytes that the rank then holds)` as each value is made.
template <class Visit>
void follow(const Schedule& schedule, int rank, const Visit& visit) {
  const auto bytes = [&](std::size_t number) {
    const Value& value = schedule.values[number];
    return value.bytes_of(value.part(rank).extents);
  };
  double held = 0;
  for (const Action& action : schedule.actions) {
    for (const std::size_t number : action.loads)
      visit("(file)", schedule.values[number], held += bytes(number));
    if (action.overwrites) held -= bytes(*action.overwrites);
    for (const std::size_t number : action.results)
      visit(action.op->name, schedule.values[number], held += bytes(number));
    for (const std::size_t number : action.frees) {
      if (number != action.overwrites) held -= bytes(number);
    }
  }
}

}  // namespace

double peak_bytes(const Schedule& schedule, int rank) {
  double peak = 0;
  follow(schedule, rank,
         [&](std::string_view, const Value&, double held) { peak = std::max(peak, held); });
  return peak;
}

std::string describe_schedule(const Schedule& schedule) {
  std::string text;
  const auto add_row = [&](const auto&... cells) {
    text +=
        fmt::format(fmt::runtime("{:>5}  {:<14} {:<12} {:<10} {:<20} {:<10} {:>12}\n"), cells...);
  };
  add_row("line", "op", "variable", "dtype", "shape", "split", "MiB per rank");
  follow(schedule, 0, [&](std::string_view source, const Value& value, double held) {
    if (value.name.empty() || value.constant) return;
    const Distribution& split = value.distribution.value();
    add_row(value.line, source, printable(value.name), to_string(value.type()),
            to_string(value.shape),
            split.is_replicated() ? "no" : fmt::format("axis {}", split.axis()),
            fmt::format("{:.1f}", held / 0x1p20));
  });
  return text;
}

}  // namespace shoal::cli
