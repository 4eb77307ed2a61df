#include "src/cuda/offset_map.hpp"

namespace shoal::cuda {

void OffsetMap::add_outer_axis(Index extent, Index stride) {
  if (extent <= 1) return;
  if (rank_ > 0 && strides_[rank_ - 1] * static_cast<Index>(extents_[rank_ - 1]) == stride) {
    extents_[rank_ - 1] *= static_cast<std::uint64_t>(extent);
    return;
  }
  extents_.at(rank_) = static_cast<std::uint64_t>(extent);
  strides_[rank_++] = stride;
}

OffsetMap OffsetMap::from(Index first) const {
  OffsetMap result = *this;
  result.first_ += first;
  return result;
}

}  // namespace shoal::cuda
