#include <fmt/format.h>

#include <algorithm>

#include "cli/report.hpp"
#include "cli/script/schedule.hpp"

namespace shoal::cli {

std::string describe_schedule(const Schedule& schedule, int ranks) {
  constexpr double kMebibyte = 1 << 20;
  std::string text;
  const auto add_row = [&](const auto&... cells) {
    text +=
        fmt::format(fmt::runtime("{:>5}  {:<14} {:<12} {:<10} {:<20} {:<10} {:>12}\n"), cells...);
  };
  add_row("line", "op", "variable", "dtype", "shape", "split", "MiB per rank");
  double held = 0;
  double peak = 0;
  const auto add = [&](std::string_view source, std::size_t number, bool takes_memory) {
    const Slot& slot = schedule.slots[number];
    if (takes_memory) held += static_cast<double>(slot.share_bytes());
    peak = std::max(peak, held);
    if (slot.name.empty() || slot.constant) return;
    add_row(slot.line, source, printable(slot.name), to_string(slot.type()), to_string(slot.shape),
            slot.distribution->is_replicated() ? "no"
                                               : fmt::format("axis {}", slot.distribution->axis()),
            fmt::format("{:.1f}", held / kMebibyte));
  };
  for (const Action& action : schedule.actions) {
    for (const std::size_t slot : action.loads) add("(file)", slot, true);
    for (const std::size_t slot : action.outputs)
      add(action.call.op->name, slot, !action.overwrites);
    if (action.status) add(action.call.op->name, *action.status, true);
    for (const std::size_t slot : action.frees) {
      if (slot != action.overwrites)
        held -= static_cast<double>(schedule.slots[slot].share_bytes());
    }
  }
  return text +
         fmt::format("peak: {:.1f} MiB on each of {} rank{}, besides workspace and buffers\n",
                     peak / kMebibyte, ranks, ranks == 1 ? "" : "s");
}

}  // namespace shoal::cli
