// Plays all ranks' plans in one process, with sends that complete only when they are received.

#include "distributed/plan.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <vector>

namespace shoal {
namespace {

using Index = std::int64_t;

constexpr int kManyRanks = 16384;

Index count_of(const std::optional<Box>& box) { return box ? box->extents.count() : 0; }

/// How many elements of `box` are in `boxes`, which do not overlap each other.
Index covered(const Box& box, const std::vector<Box>& boxes) {
  Index count = 0;
  for (const Box& other : boxes) count += count_of(common_part(box, other));
  return count;
}

struct Player {
  /// With the current step last.
  Plan steps;
  std::vector<Box> has;
};

/// Delivers those of a rank's current sends whose receivers are ready. Returns whether it had any.
bool deliver(std::vector<Player>& players, int rank, Index limit) {
  if (players[rank].steps.empty()) return false;
  return 0 < std::erase_if(players[rank].steps.back().sends, [&](const Message& send) {
           Player& receiver = players[send.peer];
           if (receiver.steps.empty()) return false;
           std::vector<Message>& receives = receiver.steps.back().receives;
           const auto receive = std::ranges::find(receives, rank, &Message::peer);
           if (receive == receives.end()) return false;
           const Index count = count_of(send.box);
           EXPECT_TRUE(send.box == receive->box && count > 0 && count <= limit);
           EXPECT_EQ(covered(send.box, players[rank].has), count) << "it sends what it lacks";
           EXPECT_EQ(covered(send.box, receiver.has), 0) << "it receives what it has";
           receiver.has.push_back(send.box);
           receives.erase(receive);
           return true;
         });
}

void play(const Traffic& traffic, const Holding& from, const Holding& to) {
  const Shape& shape = traffic.wire.shape();
  std::vector<Player> players(traffic.ranks);
  for (int rank = 0; rank < traffic.ranks; ++rank) {
    players[rank].steps = plan_move(traffic, from, to, rank);
    std::ranges::reverse(players[rank].steps);
    if (const auto box = from.box(shape, rank)) players[rank].has.push_back(*box);
  }
  for (bool moved = true; moved;) {
    moved = false;
    for (int rank = 0; rank < traffic.ranks; ++rank)
      moved |= deliver(players, rank, traffic.message_limit);
    for (auto& [steps, has] : players) {
      if (!steps.empty() && steps.back().sends.empty() && steps.back().receives.empty())
        steps.pop_back();
    }
  }
  for (int rank = 0; rank < traffic.ranks; ++rank) {
    const auto& [steps, has] = players[rank];
    EXPECT_TRUE(steps.empty()) << "deadlock";
    const std::optional<Box> wanted = to.box(shape, rank);
    const std::optional<Box> held = from.box(shape, rank);
    Index received = -count_of(held);
    for (const Box& box : has) received += count_of(box);
    EXPECT_EQ(received, count_of(wanted) - count_of(common_part(held, wanted)));
    EXPECT_EQ(wanted ? covered(*wanted, has) : 0, count_of(wanted));
  }
}

Distribution uneven(int axis, int ranks) {
  std::vector<Index> counts(ranks);
  for (int rank = 0; rank < ranks; ++rank) counts[rank] = (rank * 7 + ranks) % 5;
  return Distribution::split(axis, counts);
}

void play_all(const Traffic& traffic, const Distribution& parts) {
  const Shape& shape = traffic.wire.shape();
  const std::vector<Holding> holdings{
      parts, Distribution::replicated(), Distribution::balanced(1, shape[1], traffic.ranks),
      Distribution::balanced(0, shape[0], traffic.ranks), Holding::only_on(traffic.ranks / 2)};
  for (const Holding& from : holdings) {
    for (const Holding& to : holdings) play(traffic, from, to);
  }
}

TEST(Plan, MovesJustWhatIsLackingWithoutDeadlock) {
  for (const int ranks : {1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17}) {
    const Distribution parts = uneven(1, ranks);
    const Shape shape{3, parts.extent(), 2};
    SCOPED_TRACE(testing::Message() << ranks << " ranks");
    play_all({Layout(shape), ranks, 7, 1}, parts);
    play_all({Layout::column_major(shape), ranks, 20, 4}, parts);
  }
}

TEST(Plan, CutsPartsOfMoreThan2To31Elements) {
  const Index extent = (Index{1} << 33) + 5;
  play_all({Layout(Shape{3, extent}), 3, Index{1} << 30, 4}, Distribution::balanced(1, extent, 3));
}

TEST(Plan, SpreadsTo16384RanksInFewSteps) {
  const Distribution parts = uneven(0, kManyRanks);
  const Traffic traffic{Layout(Shape{parts.extent()}), kManyRanks, Index{1} << 20, 4};
  play(traffic, parts, Distribution::replicated());
  play(traffic, Holding::only_on(77), Distribution::replicated());
  EXPECT_LE(plan_move(traffic, parts, Distribution::replicated(), 5).size(), 2 * 14);
}

TEST(Plan, ReshardsOver16384RanksWithOneMessageForEachPeer) {
  const Distribution rows = uneven(0, kManyRanks);
  const Distribution columns = Distribution::balanced(1, 3 * kManyRanks + 5, kManyRanks);
  const Shape shape{rows.extent(), columns.extent()};
  // All the plans together would list 2^28 messages, so some ranks stand for the rest.
  std::map<std::pair<int, int>, Box> sent;
  std::map<std::pair<int, int>, Box> received;
  const std::vector<int> sample{0, 1, 2, 3, 8191, 8192, 16382, 16383};
  for (const int rank : sample) {
    const Plan plan = plan_move({Layout(shape), kManyRanks, 1000, 4}, rows, columns, rank);
    EXPECT_LE(plan.size(), kManyRanks / 4);
    Index count = count_of(common_part(part_of(shape, rows, rank), part_of(shape, columns, rank)));
    for (const Step& step : plan) {
      for (const auto& [peer, box] : step.sends) {
        if (std::ranges::count(sample, peer) > 0) sent[{rank, peer}] = box;
      }
      for (const auto& [peer, box] : step.receives) {
        count += count_of(box);
        if (std::ranges::count(sample, peer) > 0) received[{peer, rank}] = box;
      }
    }
    EXPECT_EQ(count, count_of(part_of(shape, columns, rank)));
  }
  EXPECT_TRUE(!sent.empty() && sent == received);
  EXPECT_LE(plan_move({Layout(shape), kManyRanks, Index{1} << 30, 4}, rows,
                      Distribution::balanced(0, rows.extent(), kManyRanks), 9000)
                .size(),
            4)
      << "rebalancing involves only neighbours";
}

/// Sums rank + 1 in every element, and expects the total on the rank that holds each.
void play_reduction(Index count, int ranks) {
  std::vector<std::vector<ReductionLevel>> plans;
  std::vector<std::vector<Index>> values;
  for (int rank = 0; rank < ranks; ++rank) {
    plans.push_back(plan_reduction(count, ranks, rank));
    values.emplace_back(count, rank + 1);
  }
  std::vector<std::size_t> next(ranks);
  for (int span = 1; span < ranks; span *= kReductionRadix) {
    // The last group may have no other to merge with at this level.
    const int merged = span * kReductionRadix;
    const int end = ranks % merged <= span ? ranks - ranks % merged : ranks;
    const auto before = values;
    for (int rank = 0; rank < end; ++rank) {
      const auto& [step, held, wanted] = plans[rank].at(next[rank]);
      std::fill_n(values[rank].begin() + wanted.origin[1], wanted.extents[1], 0);
      const auto add = [&](const Box& box, int owner) {
        for (Index i = box.origin[1]; i < box.origin[1] + box.extents[1]; ++i)
          values[rank][i] += before[owner][i];
      };
      if (const auto kept = common_part(held, wanted)) add(*kept, rank);
      for (const auto& [peer, box] : step.receives) {
        const std::vector<Message>& sends = plans[peer].at(next[peer]).step.sends;
        const auto send = std::ranges::find(sends, rank, &Message::peer);
        ASSERT_TRUE(send != sends.end() && send->box == box);
        add(box, peer);
      }
      Index sent = count_of(common_part(held, wanted));
      for (const Message& send : step.sends) sent += count_of(send.box);
      ASSERT_EQ(sent, count_of(held));
    }
    for (int rank = 0; rank < end; ++rank) ++next[rank];
  }
  const Distribution pieces = reduced_pieces(count, ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    ASSERT_EQ(next[rank], plans[rank].size());
    for (Index i = pieces.first(rank); i < pieces.last(rank); ++i) {
      ASSERT_EQ(values[rank][i], Index{ranks} * (ranks + 1) / 2);
    }
  }
}

TEST(Plan, ReducesEveryElementOfEveryRankOnce) {
  for (const int ranks : {1, 2, 7, 8, 9, 10, 17, 64, 65, 73, 100, kManyRanks}) {
    for (const Index count : {1, 5, 131}) {
      SCOPED_TRACE(testing::Message() << ranks << " ranks, " << count << " elements");
      play_reduction(count, ranks);
    }
  }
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
