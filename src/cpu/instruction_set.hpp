#pragma once

#include <cstddef>
#include <optional>

#include "shoal/context.hpp"

namespace shoal::cpu {

/// The one asked for, which the processor must have, or else its best.
InstructionSet choose_instruction_set(std::optional<InstructionSet> wanted);

/// The place of an instruction set's function in a table made by HWY_EXPORT.
std::size_t dispatch_index(InstructionSet set);

}  // namespace shoal::cpu
