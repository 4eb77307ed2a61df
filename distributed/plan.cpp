#include "distributed/plan.hpp"

#include <algorithm>
#include <utility>

#include "src/scalar.hpp"

namespace shoal {
namespace {

/// Either Step::sends or Step::receives.
using Side = std::vector<Message> Step::*;

Tiling messages_of(const Traffic& traffic, const Box& box) {
  return Tiling::contiguous(box, traffic.wire.strides(), traffic.message_limit);
}

/// Cuts `box` into messages, one for each step from `step` on. Returns the step after the last.
std::size_t add_messages(Plan& plan, std::size_t step, Side side, const Traffic& traffic, int peer,
                         const std::optional<Box>& box) {
  if (!box || box->extents.count() == 0) return step;
  const Tiling boxes = messages_of(traffic, *box);
  plan.resize(std::max(plan.size(), step + static_cast<std::size_t>(boxes.count())));
  for (Index i = 0; i < boxes.count(); ++i) (plan[step++].*side).push_back({peer, boxes[i]});
  return step;
}

int ahead(const Traffic& traffic, int rank, Index hops) {
  return static_cast<int>((rank + hops + traffic.ranks) % traffic.ranks);
}

Plan plan_all_to_all(const Traffic& traffic, const Holding& from, const Holding& to, int rank) {
  const Shape& shape = traffic.wire.shape();
  const std::optional<Box> held = from.box(shape, rank);
  const std::optional<Box> wanted = to.box(shape, rank);
  Plan plan;
  std::size_t step = 0;
  for (int hops = 1; hops < traffic.ranks; ++hops) {
    if ((hops - 1) % traffic.fan == 0) step = plan.size();
    const int receiver = ahead(traffic, rank, hops);
    const int sender = ahead(traffic, rank, -hops);
    add_messages(plan, step, &Step::sends, traffic, receiver,
                 common_part(held, to.box(shape, receiver)));
    add_messages(plan, step, &Step::receives, traffic, sender,
                 common_part(wanted, from.box(shape, sender)));
  }
  return plan;
}

Plan plan_tree(const Traffic& traffic, int root, int rank) {
  // Places in the tree are counted from the root.
  const Index place = ahead(traffic, rank, -root);
  const Box whole = whole_box(traffic.wire.shape());
  Plan plan;
  if (place > 0) {
    add_messages(plan, 0, &Step::receives, traffic, ahead(traffic, root, (place - 1) / 2), whole);
  }
  for (const Index child : {2 * place + 1, 2 * place + 2}) {
    if (child >= traffic.ranks) break;
    add_messages(plan, place > 0 ? 1 : 0, &Step::sends, traffic, ahead(traffic, root, child),
                 whole);
  }
  if (place > 0 && 2 * place + 1 < traffic.ranks) {
    for (Index i = 0; i < std::ssize(plan); ++i) plan[i].stage = i;
  }
  return plan;
}

Plan plan_doubling(const Traffic& traffic, const Distribution& parts, int rank) {
  Plan plan;
  // The parts of `count` ranks from `first` on, which make two boxes if they wrap round.
  const auto add_parts = [&](std::size_t step, Side side, int peer, int first, int count) {
    const int before_end = std::min(count, traffic.ranks - first);
    for (const auto& [begin, end] :
         {std::pair(first, first + before_end), {0, count - before_end}}) {
      Box box = whole_box(traffic.wire.shape());
      box.origin[parts.axis()] = parts.first(begin);
      box.extents[parts.axis()] = parts.first(end) - parts.first(begin);
      step = add_messages(plan, step, side, traffic, peer, box);
    }
  };
  for (Index held = 1; held < traffic.ranks; held *= 2) {
    const std::size_t step = plan.size();
    const auto count = static_cast<int>(std::min(held, traffic.ranks - held));
    const int sender = ahead(traffic, rank, held);
    add_parts(step, &Step::sends, ahead(traffic, rank, -held), rank, count);
    add_parts(step, &Step::receives, sender, sender, count);
    for (std::size_t i = step; i < plan.size(); ++i) plan[i].stage = held - 1;
  }
  return plan;
}

/// Consecutive ranks, over which `count` elements are spread evenly.
struct Group {
  Index first = 0;
  Index size = 1;
  Index count = 0;

  [[nodiscard]] Index start_of(Index rank) const { return ceil_div((rank - first) * count, size); }
  [[nodiscard]] Index owner_of(Index element) const { return first + element * size / count; }

  /// A message with the owner of each piece of `box`, which is in one row.
  void add_owners(std::vector<Message>& messages, const Box& box, int self) const {
    const Index end = box.origin[1] + box.extents[1];
    for (Index start = box.origin[1]; start < end;) {
      const Index owner = owner_of(start);
      const Index next = std::min(start_of(owner + 1), end);
      if (owner != self) {
        messages.push_back({static_cast<int>(owner), {{box.origin[0], start}, {1, next - start}}});
      }
      start = next;
    }
  }

  [[nodiscard]] Box piece(Index rank, Index row, Index rows) const {
    return {{row, start_of(rank)}, {rows, start_of(rank + 1) - start_of(rank)}};
  }
};

}  // namespace

Plan plan_move(const Traffic& traffic, const Holding& from, const Holding& to, int rank) {
  if (from.is_everywhere()) return {};
  if (!to.is_everywhere()) return plan_all_to_all(traffic, from, to, rank);
  if (const std::optional<int> root = from.root()) return plan_tree(traffic, *root, rank);
  return plan_doubling(traffic, from.distribution(), rank);
}

std::vector<ReductionLevel> plan_reduction(Index count, int ranks, int rank) {
  const auto group_around = [&](Index member, Index span) {
    const Index first = member / span * span;
    return Group{first, std::min(span, ranks - first), count};
  };
  std::vector<ReductionLevel> levels;
  for (Index span = 1; span < ranks; span *= kReductionRadix) {
    const Group merged = group_around(rank, span * kReductionRadix);
    const Index rows = ceil_div(merged.size, span);
    if (rows == 1) continue;
    ReductionLevel& level = levels.emplace_back();
    level.held = group_around(rank, span).piece(rank, (rank - merged.first) / span, 1);
    level.wanted = merged.piece(rank, 0, rows);
    merged.add_owners(level.step.sends, level.held, rank);
    for (Index row = 0; row < rows; ++row) {
      group_around(merged.first + row * span, span)
          .add_owners(level.step.receives, merged.piece(rank, row, 1), rank);
    }
  }
  return levels;
}

Distribution reduced_pieces(Index count, int ranks) {
  const Group all{0, ranks, count};
  std::vector<Index> counts(static_cast<std::size_t>(ranks));
  for (int rank = 0; rank < ranks; ++rank)
    counts[rank] = all.start_of(rank + 1) - all.start_of(rank);
  return Distribution::split(0, counts);
}

}  // namespace shoal
