#pragma once

// Chooses the size of the chunks that a rank works in, and how many it has under way at once.

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "cli/operand.hpp"
#include "shoal/context.hpp"

namespace shoal::cli {

/// How chunks treat an axis of the space.
enum class AxisRule : std::uint8_t {
  /// As short as the cache likes, but long enough for few system calls.
  free,
  /// Whole, unless memory is short: the rows and columns of a product.
  whole,
  /// Exactly as in Workload::seed: an axis that is summed over.
  fixed,
};

struct Workload {
  Shape space;
  SmallVector<AxisRule, kMaxRank> rules;
  /// The chunk to start from: 1 along free axes, and all of whole ones.
  Shape seed;
  std::vector<Operand> operands;
  /// The host memory that a call on such a chunk needs besides its operands.
  std::function<std::int64_t(const Context&, const Shape& tile)> workspace = nullptr;

  /// A space whose axes are all free.
  static Workload of(const Shape& space, std::vector<Operand> operands);
};

struct Chunks {
  /// No chunk is larger along any axis. With only row-major files, chunks are contiguous.
  Shape tile;
  /// A chunk that has outgrown the cache is best computed and written in slices of this shape.
  Shape slice;
  /// Threads that each read, compute and write chunks of their own.
  int lanes = 1;
  /// The chunks that a lane has under way.
  int slots = 1;
  /// For each slot.
  ContextOptions context;
};

/// `rank` holds this rank's device and threads. Throws InvalidArgument if `memory` is given, and
/// too little for the smallest chunk.
Chunks plan_chunks(const Workload& workload, const ContextOptions& rank, int ranks,
                   std::optional<std::int64_t> memory);

}  // namespace shoal::cli
