#pragma once

#include <optional>

#include "shoal/context.hpp"

namespace shoal::cpu {

/// The one asked for, which the processor must have, or else its best.
InstructionSet choose_instruction_set(std::optional<InstructionSet> wanted);

}  // namespace shoal::cpu
