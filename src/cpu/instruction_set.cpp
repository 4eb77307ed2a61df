#include "src/cpu/instruction_set.hpp"

#include <hwy/targets.h>

#include <array>
#include <cstdint>

#include "src/fail.hpp"

namespace shoal {
namespace {

struct Entry {
  InstructionSet set;
  std::string_view name;
  std::int64_t highway_targets;
};

// In the order of the enumeration, which is best first.
constexpr std::array kEntries{
    Entry{InstructionSet::avx512, "avx512", HWY_AVX3},
    Entry{InstructionSet::avx2, "avx2", HWY_AVX2},
    Entry{InstructionSet::neon, "neon", HWY_NEON},
    Entry{InstructionSet::baseline, "baseline", HWY_STATIC_TARGET},
};

bool is_supported(InstructionSet set) {
  // Asked once, because CPUID takes microseconds in a virtual machine.
  static const std::int64_t runnable = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_STATIC_TARGET;
  return (kEntries.at(static_cast<std::size_t>(set)).highway_targets & runnable) != 0;
}

}  // namespace

std::string_view name_of(InstructionSet set) {
  return kEntries.at(static_cast<std::size_t>(set)).name;
}

std::vector<InstructionSet> supported_instruction_sets() {
  std::vector<InstructionSet> sets;
  for (const Entry& entry : kEntries) {
    if (is_supported(entry.set)) sets.push_back(entry.set);
  }
  return sets;
}

InstructionSet cpu::choose_instruction_set(std::optional<InstructionSet> wanted) {
  if (!wanted) return supported_instruction_sets().front();
  if (!is_supported(*wanted)) fail("Context", "this processor cannot run {}", name_of(*wanted));
  return *wanted;
}

std::size_t cpu::dispatch_index(InstructionSet set) {
  if constexpr (HWY_TARGETS == HWY_STATIC_TARGET) return 0;
  // Not Highway's global choice, which belongs to the whole process.
  hwy::ChosenTarget target;
  target.Update(kEntries.at(static_cast<std::size_t>(set)).highway_targets);
  return target.GetIndex();
}

}  // namespace shoal
