#include "src/cpu/move.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace shoal::cpu {
namespace {

Nest::Axis take(Nest& nest, int place) {
  if (nest.rank == 0) return {};
  std::rotate(&nest.axes[place], &nest.axes[place] + 1, nest.axes.data() + nest.rank);
  return std::exchange(nest.axes[--nest.rank], {});
}

/// Puts `track` on the side `strided`, and packed strides on the other.
Nest beside_packed(Nest box, int track, int strided) {
  Index packed = 1;
  for (int i = 0; i < box.rank; ++i) {
    auto& [extent, strides] = box.axes[i];
    strides[strided] = strides[track];
    strides[1 - strided] = packed;
    packed *= extent;
  }
  return box;
}

}  // namespace

Move::Move(InstructionSet set, std::size_t element_size, const Nest& box, bool is_padded)
    : outer_(box) {
  const auto size = static_cast<Index>(element_size);
  const auto in_bytes = [&](Nest::Offsets& of) { of = {of[kTo] * size, of[kFrom] * size, 0}; };
  for (int i = 0; i < box.rank; ++i) in_bytes(outer_.axes[i].strides);
  in_bytes(outer_.origin);
  outer_ = outer_.ordered_by(kTo);
  plane_.columns = take(outer_, 0);
  // A transposition needs the source's densest axis. Otherwise the longest has the least overhead.
  const bool may_transpose = std::abs(plane_.columns.strides[kFrom]) > size;
  const auto merit = [&](const Nest::Axis& axis) {
    return std::pair(may_transpose && axis.strides[kFrom] == size,
                     std::min<Index>(axis.extent, 16));
  };
  const Nest::Axis* first = outer_.axes.data();
  plane_.rows = take(
      outer_,
      static_cast<int>(std::ranges::max_element(first, first + outer_.rank, {}, merit) - first));
  plane_.is_padded = is_padded;
  kernel_ = plane_kernel(set, size, plane_);
}

Move Move::gather(InstructionSet set, std::size_t element_size, const Nest& box, int track) {
  return {set, element_size, beside_packed(box, track, kFrom)};
}

Move Move::scatter(InstructionSet set, std::size_t element_size, const Nest& box, int track) {
  return {set, element_size, beside_packed(box, track, kTo)};
}

void Move::repeat(int rank, const std::byte* from, std::byte* to, Lookahead& ahead) const {
  if (rank == 0) {
    kernel_(from, to, plane_, ahead);
    return;
  }
  const auto& [extent, strides] = outer_.axes[rank - 1];
  for (Index i = 0; i < extent; ++i) {
    repeat(rank - 1, from + i * strides[kFrom], to + i * strides[kTo], ahead);
  }
}

}  // namespace shoal::cpu
