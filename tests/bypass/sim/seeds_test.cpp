// The handshake from seeds. IBEMU_SEED=N replays one, with each of its deaths.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "tests/bypass/sim/run.h"
#include "tests/rounds.h"
#include "tests/sim/random.h"

namespace ibemu::bypass_sim {
namespace {

using testing::Each;
using testing::Gt;

/// Returns false if only the seed in IBEMU_SEED was run.
bool for_each_seed(std::uint64_t count, const auto& run_seed) {
  const char* only = std::getenv("IBEMU_SEED");
  const std::uint64_t first = only != nullptr ? std::stoull(only) : 1;
  for (std::uint64_t seed = first; seed <= (only != nullptr ? first : count); ++seed) {
    try {
      run_seed(seed);
    } catch (const Violation& violation) {
      ADD_FAILURE() << "Broken: " << violation.what() << ". Replay with IBEMU_SEED=" << seed;
      return false;
    }
  }
  return only == nullptr;
}

void run_with(std::uint64_t seed, const Death& death, Coverage& coverage) try {
  run(seed, death, coverage);
} catch (const Violation& violation) {
  const std::string victim = "process " + std::to_string(death.process);
  throw Violation{violation.what() + std::string{", after "} +
                  (death.kind == Death::Kind::kDaemonKilled    ? "the daemon was killed"
                   : death.kind == Death::Kind::kProcessKilled ? victim + " was killed"
                                                               : victim + " was cut off") +
                  " at step " + std::to_string(death.step)};
}

void expect_every_state(const StateCounts& counts) {
  EXPECT_THAT(counts.writer, Each(Gt(0U)));
  EXPECT_THAT(counts.broker, Each(Gt(0U)));
  EXPECT_THAT(counts.reader, Each(Gt(0U)));
}

TEST(BypassSeeds, PacketsArriveOnceAndInOrderAndAreCountedAndNothingIsLeftOver) {
  constexpr std::uint64_t kSeeds = test::rounds(3000);
  Coverage coverage;
  if (!for_each_seed(kSeeds, [&](std::uint64_t seed) { run(seed, std::nullopt, coverage); }))
    return;
  EXPECT_THAT(coverage.events, Each(Gt(0U)));
  EXPECT_GT(coverage.bypassed_packets, 10 * kSeeds);
}

TEST(BypassSeeds, AnyProcessOrTheDaemonMayDieAtAnyStep) {
  Coverage coverage;
  const auto run_every_death = [&](std::uint64_t seed) {
    const std::uint64_t steps = run(seed, Death{.step = UINT64_MAX}, coverage);
    for (std::uint64_t step = 0; step < steps; ++step) {
      for (std::size_t process = 0; process < kProcesses; ++process)
        run_with(seed, {Death::Kind::kProcessKilled, process, step}, coverage);
      run_with(seed, {Death::Kind::kDaemonKilled, 0, step}, coverage);
    }
  };
  if (!for_each_seed(10, run_every_death)) return;
  for (const Death::Kind kind : {Death::Kind::kProcessKilled, Death::Kind::kDaemonKilled})
    EXPECT_THAT(coverage.at_death.at(static_cast<std::size_t>(kind)).writer, Each(Gt(0U)));
}

/// Every step of a few seeds misses the rare states, which one step each of many seeds reaches.
TEST(BypassSeeds, EveryKindOfDeathIsSurvivedInEveryState) {
  Coverage coverage;
  const auto run_one_death = [&](std::uint64_t seed) {
    sim::Random random{~seed};
    const auto kind = static_cast<Death::Kind>(random.between(0, coverage.at_death.size() - 1));
    run_with(seed, {kind, random.between(0, kProcesses - 1), random.between(0, 200)}, coverage);
  };
  if (!for_each_seed(test::rounds(10'000), run_one_death)) return;
  for (const StateCounts& counts : coverage.at_death) expect_every_state(counts);
}

TEST(BypassSeeds, ASeedReplaysExactly) {
  Coverage first;
  Coverage again;
  Coverage other;
  EXPECT_EQ(run(7, std::nullopt, first), run(7, std::nullopt, again));
  run(8, std::nullopt, other);
  EXPECT_EQ(first.events, again.events);
  EXPECT_NE(first.events, other.events);
}

}  // namespace
}  // namespace ibemu::bypass_sim
