#pragma once

// Loops over packed elements, from which an elementwise job is put together at run time.

#include "shoal/context.hpp"
#include "src/elementwise/job.hpp"

namespace shoal::cpu {

/// `to` may be exactly one of the sources.
using BinaryLoop = void (*)(const void* a, const void* b, void* to, Index count);
using UnaryLoop = void (*)(const void* from, void* to, Index count, Quantizer quantizer);

/// A step that the job does not need is null.
struct ElementwiseLoops {
  UnaryLoop convert_a = nullptr;
  UnaryLoop convert_b = nullptr;
  BinaryLoop function = nullptr;
  UnaryLoop relu = nullptr;
  UnaryLoop convert_result = nullptr;
  /// All those steps at once, for a cheap function whose three operands are quantised.
  void (*quantized)(const void* a, const void* b, void* to, Index count,
                    const ElementwiseJob& job) = nullptr;
};

ElementwiseLoops loops_for(InstructionSet set, const ElementwiseJob& job);

/// run(), for a caller that decides on the threads itself.
void run_on_threads(InstructionSet set, int threads, const ElementwiseJob& job);

}  // namespace shoal::cpu
