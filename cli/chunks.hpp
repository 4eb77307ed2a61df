#pragma once

// Cuts a batch into chunks, and deals them out to the ranks.

#include <functional>
#include <span>
#include <string_view>

#include "shoal/distributed/communicator.hpp"
#include "shoal/status.hpp"
#include "src/npy/header.hpp"
#include "src/tiling.hpp"

namespace shoal::cli {

/// A file whose leading axes broadcast against the batch.
struct BatchedFile {
  npy::Header header;
  int core_rank = 0;

  /// The elements that belong to a box of the batch.
  [[nodiscard]] Box box_for(const Box& chunk) const;
};

class Chunks {
 public:
  /// Collective. Chunks are as small as the cache likes, but large enough, and so shaped, that
  /// they take few system calls. With only row-major files they are contiguous.
  Chunks(const Communicator& comm, const Shape& batch, DType dtype,
         std::span<const BatchedFile> files);

  /// No chunk is larger along any axis.
  [[nodiscard]] Box largest() const { return whole_box(tiling_.tile()); }
  /// A chunk that has outgrown the cache is best computed and written in slices of this shape.
  [[nodiscard]] Box largest_slice() const { return whole_box(slice_); }

  /// Collective. Calls `work` for each of this rank's chunks, and merges the failures that it
  /// returns. The ranks meet now and then, so that an error on one soon stops all.
  Failures for_each(std::string_view op, const std::function<Failures(const Box&)>& work) const;

 private:
  Communicator comm_;
  Tiling tiling_;
  Shape slice_;
  std::int64_t chunks_per_round_;
};

}  // namespace shoal::cli
