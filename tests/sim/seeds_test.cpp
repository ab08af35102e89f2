// Random workloads under loss, duplication and reordering. IBEMU_SEED=N replays one.
#include <gtest/gtest.h>

#include <cstdlib>
#include <list>

#include "tests/rounds.h"
#include "tests/sim/simulation.h"
#include "tests/sim/traffic.h"

namespace ibemu::sim {
namespace {

struct Outcome {
  Instant ended;
  ImpairmentCounts impaired;
  DropCounters<> drops;
};

void add_up(Outcome& sum, const Node& node) {
  sum.impaired.lost += node.impaired.lost;
  sum.impaired.duplicated += node.impaired.duplicated;
  sum.impaired.reordered += node.impaired.reordered;
  std::ranges::transform(sum.drops.counts, node.drops.counts, sum.drops.counts.begin(),
                         std::plus{});
}

/// Up to three connections among four nodes, some of them from a node to itself.
void run_seed(std::uint64_t seed, Outcome& outcome) {
  constexpr std::size_t kNodes = 4;
  Simulation simulation{"fat-tree:2,2,2", seed};
  Random& random = simulation.random;
  const auto rate = [&] { return static_cast<double>(random.between(1, 50)) / 1000; };
  for (std::size_t i = 0; i < kNodes; ++i)
    simulation.node(i).impairments = {rate(), rate(), rate()};

  std::list<MixedTraffic> connections;
  for (auto left = random.between(1, 3); left > 0; --left) {
    Node& a = simulation.node(random.between(0, kNodes - 1));
    connections.emplace_back(a, simulation.node(random.between(0, kNodes - 1)), random, 80);
  }
  const auto all_done = [&] {
    return std::ranges::count_if(connections, &MixedTraffic::step) == std::ssize(connections);
  };
  if (!simulation.run_until(all_done, std::chrono::minutes{10})) throw Violation{"traffic ends"};
  // Late duplicates must change nothing.
  simulation.settle();
  if (!all_done()) throw Violation{"nothing happens after the end"};
  if (simulation.fabric_drops() != 0) throw Violation{"the fabric itself drops nothing"};

  outcome.ended = simulation.now;
  for (std::size_t i = 0; i < kNodes; ++i) add_up(outcome, simulation.node(i));
}

TEST(Seeds, MixedRcTrafficArrivesOnceAndInOrderUnderLossDuplicationAndReordering) {
  constexpr std::uint64_t kSeeds = test::rounds(1000);
  Outcome sum;
  if (const char* seed = std::getenv("IBEMU_SEED")) return run_seed(std::stoull(seed), sum);
  for (std::uint64_t seed = 1; seed <= kSeeds; ++seed) {
    ASSERT_NO_THROW(run_seed(seed, sum)) << "Replay with IBEMU_SEED=" << seed;
  }
  EXPECT_GT(sum.impaired.lost, 10 * kSeeds);
  EXPECT_GT(sum.impaired.duplicated, 10 * kSeeds);
  EXPECT_GT(sum.impaired.reordered, 10 * kSeeds);
  EXPECT_GT(sum.drops[DropReason::kNoReceiveWqe], kSeeds);
  EXPECT_GT(sum.drops[DropReason::kOutOfSequence], 10 * kSeeds);
  EXPECT_GT(sum.drops[DropReason::kDuplicate], 10 * kSeeds);
}

TEST(Seeds, ASeedReplaysExactly) {
  Outcome first;
  Outcome again;
  Outcome other;
  run_seed(7, first);
  run_seed(7, again);
  run_seed(8, other);
  EXPECT_EQ(first.ended, again.ended);
  EXPECT_EQ(first.drops.counts, again.drops.counts);
  EXPECT_NE(first.drops.counts, other.drops.counts);
}

}  // namespace
}  // namespace ibemu::sim
