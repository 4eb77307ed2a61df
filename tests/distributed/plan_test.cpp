// Plays all ranks' plans in one process, with sends that complete only when they are received.

#include "distributed/plan.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <vector>

namespace shoal {
namespace {

using Index = std::int64_t;
using Planner = std::function<Plan(int rank)>;

/// The elements that each rank receives.
std::vector<Index> play(const Traffic& traffic, const Planner& planner) {
  std::vector<Plan> plans;
  plans.reserve(traffic.ranks);
  for (int rank = 0; rank < traffic.ranks; ++rank) {
    std::ranges::reverse(plans.emplace_back(planner(rank)));
  }
  std::vector<Index> received(traffic.ranks);
  for (bool moved = true; moved;) {
    moved = false;
    for (int rank = 0; rank < traffic.ranks; ++rank) {
      if (plans[rank].empty() || !plans[rank].back().send) continue;
      std::optional<Message>& send = plans[rank].back().send;
      const int peer = send->peer;
      if (plans[peer].empty()) continue;
      std::optional<Message>& receive = plans[peer].back().receive;
      if (!receive || receive->peer != rank) continue;
      EXPECT_TRUE(send->box == receive->box);
      const Index count = send->box.extents.count();
      EXPECT_TRUE(count > 0 && count <= traffic.message_limit) << count;
      received[peer] += count;
      send = receive = std::nullopt;
      for (Plan* plan : {&plans[rank], &plans[peer]}) {
        if (!plan->back().send && !plan->back().receive) plan->pop_back();
      }
      moved = true;
    }
  }
  EXPECT_TRUE(std::ranges::all_of(plans, &Plan::empty)) << "deadlock";
  return received;
}

void check_all_plans(const Layout& wire, const Distribution& parts, Index limit) {
  const int ranks = parts.ranks();
  const int root = ranks / 2;
  const Traffic split{wire, parts, ranks, limit};
  const Traffic copies{wire, Distribution::replicated(), ranks, limit};
  const auto scattered = play(split, [&](int rank) { return plan_scatter(split, rank, root); });
  const auto gathered = play(split, [&](int rank) { return plan_gather(split, rank, root); });
  const auto ringed = play(split, [&](int rank) { return plan_all_gather(split, rank); });
  const auto copied = play(copies, [&](int rank) { return plan_scatter(copies, rank, root); });
  for (int rank = 0; rank < ranks; ++rank) {
    const Index own = part_of(wire.shape(), parts, rank).extents.count();
    EXPECT_EQ(scattered[rank], rank == root ? 0 : own);
    EXPECT_EQ(gathered[rank], rank == root ? wire.count() - own : 0);
    EXPECT_EQ(ringed[rank], wire.count() - own);
    EXPECT_EQ(copied[rank], rank == root ? 0 : wire.count());
  }
}

TEST(Plan, MovesEachElementOnceWithoutDeadlock) {
  for (int ranks = 1; ranks <= 17; ++ranks) {
    std::vector<Index> counts(ranks);
    for (int rank = 0; rank < ranks; ++rank) counts[rank] = (rank * 7 + ranks) % 5;
    const Distribution parts = Distribution::split(1, counts);
    for (const Index limit : {1, 7, 1000}) {
      SCOPED_TRACE(testing::Message() << ranks << " ranks, limit " << limit);
      check_all_plans(Layout({2, parts.extent(), 3}), parts, limit);
      check_all_plans(Layout::column_major({2, parts.extent(), 3}), parts, limit);
    }
  }
}

TEST(Plan, CutsPartsOfMoreThan2To31Elements) {
  const Index extent = (Index{1} << 33) + 5;
  check_all_plans(Layout(Shape{3, extent}), Distribution::balanced(1, extent, 3), Index{1} << 27);
}

TEST(Plan, DistributionsThatDifferPastTheListedRanksReadDifferently) {
  std::vector<Index> counts(100, 2);
  const Distribution even = Distribution::split(0, counts);
  ++counts[98];
  --counts[99];
  EXPECT_NE(to_string(Distribution::split(0, counts)), to_string(even));
  EXPECT_EQ(to_string(Distribution::balanced(0, 200, 100)), to_string(even));
}

}  // namespace
}  // namespace shoal
