#include "distributed/holding.hpp"

#include <algorithm>
#include <utility>

#include "src/scalar.hpp"

namespace shoal {

Holding Holding::only_on(int root) {
  Holding holding(Distribution::replicated());
  holding.root_ = root;
  return holding;
}

Holding Holding::chunk_of(Distribution split, Index first, Index count) {
  Holding holding(std::move(split));
  holding.first_ = first;
  holding.count_ = count;
  return holding;
}

std::optional<Box> Holding::box(const Shape& shape, int rank) const {
  if (root_.value_or(rank) != rank) return std::nullopt;
  Box box = part_of(shape, distribution_, rank);
  if (!distribution_.is_replicated()) {
    const int axis = distribution_.axis();
    const Index skipped = std::min(first_, box.extents[axis]);
    box.origin[axis] += skipped;
    box.extents[axis] = std::min(box.extents[axis] - skipped, count_);
  }
  return box;
}

Box part_of(const Shape& shape, const Distribution& distribution, int rank) {
  Box box = whole_box(shape);
  if (!distribution.is_replicated()) {
    box.origin[distribution.axis()] = distribution.first(rank);
    box.extents[distribution.axis()] = distribution.count(rank);
  }
  return box;
}

std::optional<Box> common_part(const std::optional<Box>& a, const std::optional<Box>& b) {
  if (!a || !b) return std::nullopt;
  Box both = *a;
  for (int axis = 0; axis < both.origin.rank(); ++axis) {
    const Index end =
        std::min(a->origin[axis] + a->extents[axis], b->origin[axis] + b->extents[axis]);
    both.origin[axis] = std::max(a->origin[axis], b->origin[axis]);
    both.extents[axis] = end - both.origin[axis];
    if (both.extents[axis] <= 0) return std::nullopt;
  }
  return both;
}

double elements_moved(const Shape& shape, const Distribution& from, const Distribution& to,
                      int ranks) {
  if (from.is_replicated() || from == to) return 0;
  double moved = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    const Box wanted = part_of(shape, to, rank);
    const std::optional<Box> kept = common_part(part_of(shape, from, rank), wanted);
    moved += static_cast<double>(wanted.extents.count() - (kept ? kept->extents.count() : 0));
  }
  return moved;
}

}  // namespace shoal
