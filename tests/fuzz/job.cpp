// The checks of a job file, from its text to its schedule. The working directory holds the inputs.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "cli/script/pipeline.hpp"
#include "shoal/catalogue.hpp"
#include "tests/fuzz/target.hpp"

namespace shoal::fuzz {
namespace {

/// Each value is there when it is used, has a buffer to itself meanwhile, and is freed once.
void check_lifetimes(const cli::Schedule& schedule, const cli::Pipeline& pipeline) {
  std::vector<bool> is_held(schedule.values.size());
  std::vector<bool> is_taken(pipeline.workload.operands.size());
  const auto hold = [&](std::size_t value, bool holds) {
    require(is_held[value] != holds, "a value is made once and freed once");
    is_held[value] = holds;
    if (!pipeline.exists()) return;
    require(is_taken.at(pipeline.buffers[value]) != holds, "a buffer has one value at a time");
    is_taken[pipeline.buffers[value]] = holds;
  };
  std::size_t saved = 0;
  for (const cli::Action& action : schedule.actions) {
    for (const std::size_t value : action.loads) hold(value, true);
    for (const std::size_t value : action.inputs) require(is_held[value], "an input is held");
    require(!action.overwrites || is_held[*action.overwrites], "old values are held");
    for (const std::size_t value : action.results) {
      hold(value, true);
      saved += schedule.values[value].saved_as.size();
    }
    for (const std::size_t value : action.frees) hold(value, false);
  }
  require(std::ranges::count(is_held, true) == 0, "all is freed");
  require(saved == schedule.outputs.size(), "each output is saved");
}

/// Changes to single bytes seldom make a step that gets as far as its op's rules for shapes.
std::string random_step(std::minstd_rand& random) {
  const auto any_of = [&](const auto& list) { return list[random() % list.size()]; };
  const auto name = [&] { return fmt::format("'{}'", static_cast<char>('a' + random() % 12)); };
  const auto number = [&] {
    return any_of(std::array{"0", "1", "1", "2", "3", "-1", "-3", "8", "300", "2147483647",
                             "9223372036854775807", "-9223372036854775808"});
  };
  const auto real = [&] {
    return random() % 2 == 0 ? number()
                             : any_of(std::array{"0.5", "1e308", "1e-320", "nan", "inf"});
  };
  const auto list = [](std::size_t count, const auto& item) {
    std::vector<std::string> items(count);
    std::ranges::generate(items, item);
    return fmt::format("[{}]", fmt::join(items, ", "));
  };
  const Op& op = *any_of(catalogue());
  std::string text =
      fmt::format("\n[[step]]\nop = '{}'\ninputs = {}\noutputs = {}\n", op.name,
                  list(op.inputs.size() - (op.inputs.back().is_optional ? random() % 2 : 0),
                       [&] { return random() % 8 == 0 ? real() : name(); }),
                  list(op.outputs.size(), name));
  if (op.reports_status && random() % 2 == 0) text += fmt::format("status = {}\n", name());
  for (const OptionSpec& spec : op.options) {
    if (random() % 3 != 0) continue;
    std::string value = number();
    if (spec.kind() == OptionKind::choice) value = fmt::format("'{}'", any_of(spec.choices));
    if (spec.kind() == OptionKind::scalar) value = random() % 8 == 0 ? "'1+2j'" : real();
    if (spec.kind() == OptionKind::flag) value = "true";
    if (spec.kind() == OptionKind::integers) value = list(random() % 3, number);
    text += fmt::format("{} = {}\n", spec.name, value);
  }
  return text;
}

}  // namespace

void try_input(std::string_view input) {
  // No path may leave the working directory, even by an escape.
  for (const std::string_view part : {"/", "\\u", "\\U", "\\x"}) {
    if (input.find(part) != std::string_view::npos) return;
  }
  // Overwriting a file would make some file systems flush it.
  std::remove("job.toml");
  std::ofstream("job.toml") << input;
  try {
    const cli::Script script = cli::read_script("job.toml");
    for (const int ranks : {1, 3}) {
      const cli::Schedule schedule = cli::plan_schedule(script, ranks);
      check_lifetimes(schedule, cli::plan_pipeline(schedule, ranks));
    }
  } catch (const InvalidArgument& error) {
    require(std::string_view(error.what()).starts_with("shoal::run: job.toml:"), error.what());
  }
}

}  // namespace shoal::fuzz

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  const std::string step = shoal::fuzz::random_step(random);
  // The new step follows the last, or replaces it.
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const std::size_t end = random() % 4 == 0 ? size : std::min(text.rfind("\n[[step]]"), size);
  if (random() % 4 == 0 || end + step.size() > room) return LLVMFuzzerMutate(data, size, room);
  std::ranges::copy(step, data + end);
  return end + step.size();
}
// NOLINTEND(readability-identifier-naming)
