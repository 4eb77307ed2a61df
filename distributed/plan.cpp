#include "distributed/plan.hpp"

#include <algorithm>
#include <utility>

#include "src/scalar.hpp"

namespace shoal {
namespace {

Tiling messages_of(const Traffic& traffic, int owner) {
  return Tiling::contiguous(part_of(traffic.wire.shape(), traffic.distribution, owner),
                            traffic.wire.strides(), traffic.message_limit);
}

Plan plan_broadcast(const Traffic& traffic, int rank, int root) {
  // Places in the tree are counted from the root.
  const auto rank_at = [&](Index place) {
    return static_cast<int>((place + root) % traffic.ranks);
  };
  const Index place = (Index{rank} - root + traffic.ranks) % traffic.ranks;
  const Tiling boxes = messages_of(traffic, root);
  Plan plan;
  for (Index i = 0; i < boxes.count(); ++i) {
    if (place > 0) plan.push_back({.receive = Message{rank_at((place - 1) / 2), boxes[i]}});
    for (const Index child : {2 * place + 1, 2 * place + 2}) {
      if (child < traffic.ranks) plan.push_back({.send = Message{rank_at(child), boxes[i]}});
    }
  }
  return plan;
}

}  // namespace

Box part_of(const Shape& shape, const Distribution& distribution, int rank) {
  Box box = whole_box(shape);
  if (!distribution.is_replicated()) {
    box.origin[distribution.axis()] = distribution.first(rank);
    box.extents[distribution.axis()] = distribution.count(rank);
  }
  return box;
}

Plan plan_scatter(const Traffic& traffic, int rank, int root) {
  if (traffic.distribution.is_replicated()) return plan_broadcast(traffic, rank, root);
  Plan plan = plan_gather(traffic, rank, root);
  for (Step& step : plan) std::swap(step.send, step.receive);
  return plan;
}

Plan plan_gather(const Traffic& traffic, int rank, int root) {
  Plan plan;
  if (traffic.distribution.is_replicated()) return plan;
  if (rank != root) {
    const Tiling boxes = messages_of(traffic, rank);
    for (Index i = 0; i < boxes.count(); ++i) plan.push_back({.send = Message{root, boxes[i]}});
    return plan;
  }
  for (int peer = 0; peer < traffic.ranks; ++peer) {
    if (peer == root) continue;
    const Tiling boxes = messages_of(traffic, peer);
    for (Index i = 0; i < boxes.count(); ++i) plan.push_back({.receive = Message{peer, boxes[i]}});
  }
  return plan;
}

Plan plan_all_gather(const Traffic& traffic, int rank) {
  Plan plan;
  if (traffic.distribution.is_replicated()) return plan;
  const auto behind = [&](int hops) { return (rank - hops + traffic.ranks) % traffic.ranks; };
  for (int hops = 0; hops + 1 < traffic.ranks; ++hops) {
    const Tiling outgoing = messages_of(traffic, behind(hops));
    const Tiling incoming = messages_of(traffic, behind(hops + 1));
    for (Index i = 0; i < std::max(outgoing.count(), incoming.count()); ++i) {
      Step& step = plan.emplace_back();
      if (i < outgoing.count()) step.send = Message{behind(-1), outgoing[i]};
      if (i < incoming.count()) step.receive = Message{behind(1), incoming[i]};
    }
  }
  return plan;
}

}  // namespace shoal
