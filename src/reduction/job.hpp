#pragma once

// A reduction as plain data. Its elements are real: the parts of complex ones are one more axis.

#include <cstddef>
#include <cstdint>

#include "src/nest.hpp"
#include "src/reduction/accumulators.hpp"

namespace shoal {

class Context;

struct ReductionJob {
  /// The tracks of the nests.
  static constexpr int kOut = 0;
  static constexpr int kIn = 1;

  Statistic statistic = Statistic::sum;
  /// That of the values which are, or were, reduced.
  DType dtype = DType::float64;
  const void* in = nullptr;
  void* out = nullptr;
  /// Either side may be the accumulators' states instead, with their parts `part_stride` apart.
  bool reads_states = false;
  bool writes_states = false;
  Index part_stride = 0;
  double divisor = 1;
  /// Both are ordered by kIn. `kept` is not empty, and `reduced` has no axes if states are read.
  Nest kept;
  Nest reduced;
};

namespace cpu {
void run(const Context& ctx, const ReductionJob& job);
}
namespace cuda {
std::size_t workspace_size(const Context& ctx, const ReductionJob& job);
void run(const Context& ctx, const ReductionJob& job, std::byte* workspace);
}  // namespace cuda

}  // namespace shoal
