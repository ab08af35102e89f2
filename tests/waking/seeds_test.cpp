// Waiting and waking under random interleavings. IBEMU_SEED=N replays one.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>

#include "tests/rounds.h"
#include "tests/sim/random.h"
#include "tests/waking/model.h"

namespace ibemu::waking {
namespace {

/// Plans a death for every other seed.
std::optional<Death> death_in(std::uint64_t seed) {
  if (seed % 2 == 0) return std::nullopt;
  sim::Random random{~seed};
  const Process victim = random.pick(std::array{kReader, kDaemon, kNeighbour, kNeighbour});
  return Death{victim, random.between(0, victim == kNeighbour ? 30 : 300)};
}

TEST(WakingSeeds, NoWakeUpIsLostWaitsAreBoundedAndIdleProcessesSleep) {
  constexpr std::uint64_t kSeeds = test::rounds(2000);
  Coverage sum;
  if (const char* seed = std::getenv("IBEMU_SEED"))
    return run_seed(std::stoull(seed), death_in(std::stoull(seed)), sum);
  for (std::uint64_t seed = 1; seed <= kSeeds; ++seed) {
    ASSERT_NO_THROW(run_seed(seed, death_in(seed), sum)) << "Replay with IBEMU_SEED=" << seed;
  }
  for (const std::uint64_t count :
       {sum.deaths, sum.poller_sleeps, sum.pollers_woken, sum.cancelled_sleeps,
        sum.wakeups_by_verbs, sum.wakeups_after_grace, sum.wakeups_for_room, sum.completion_events,
        sum.work_left_to_naps}) {
    EXPECT_GT(count, kSeeds / 25);
  }
}

TEST(WakingSeeds, ANeighbourMayDieAtEveryOneOfItsSteps) {
  constexpr std::uint64_t kSeeds = test::rounds(30);
  Coverage sum;
  for (std::uint64_t seed = 1; seed <= kSeeds; ++seed) {
    // The first run that the neighbour outlives has been through all of its steps.
    for (std::uint64_t step = 0, before = sum.deaths; sum.deaths == before + step; ++step) {
      ASSERT_NO_THROW(run_seed(seed, Death{kNeighbour, step}, sum))
          << "seed " << seed << ", step " << step;
    }
  }
  EXPECT_GT(sum.deaths, 5 * kSeeds);
}

TEST(WakingSeeds, ASeedReplaysExactly) {
  Coverage first;
  Coverage again;
  Coverage other;
  run_seed(7, {}, first);
  run_seed(7, {}, again);
  run_seed(8, {}, other);
  EXPECT_EQ(first, again);
  EXPECT_NE(first, other);
}

}  // namespace
}  // namespace ibemu::waking
