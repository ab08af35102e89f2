// Failures, drops and answers in random order. IBEMU_SEED=N replays one seed.
#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <string>

#include "tests/diagnosis/simulation.h"
#include "tests/rounds.h"

namespace ibemu::switchd::diagnosis {
namespace {

/// Returns false if it has run only the seed that the user has asked for.
bool for_each_seed(std::uint64_t seeds, const std::function<void(std::uint64_t)>& run) {
  const char* chosen = std::getenv("IBEMU_SEED");
  const std::uint64_t first = chosen != nullptr ? std::stoull(chosen) : 1;
  for (auto seed = first; seed <= (chosen != nullptr ? first : seeds); ++seed) {
    SCOPED_TRACE("Replay with IBEMU_SEED=" + std::to_string(seed));
    run(seed);
    if (testing::Test::HasFailure()) return false;
  }
  return chosen == nullptr;
}

void die_at_every_step(std::uint64_t seed, Death::Victim victim, Coverage& coverage) {
  Coverage undisturbed;
  ASSERT_NO_THROW(simulate(seed, std::nullopt, undisturbed));
  for (std::size_t step = 0; step <= undisturbed.steps; ++step)
    ASSERT_NO_THROW(simulate(seed, Death{victim, step}, coverage)) << "Death at step " << step;
}

TEST(CorrelationSeeds, EachFailureIsRecordedOnceWithItsRootCause) {
  constexpr std::uint64_t kSeeds = test::rounds(1500);
  Coverage sum;
  const auto run = [&](std::uint64_t seed) { ASSERT_NO_THROW(simulate(seed, std::nullopt, sum)); };
  if (!for_each_seed(kSeeds, run)) return;
  EXPECT_GT(sum.failures, 3 * kSeeds);
  EXPECT_GT(sum.linked_flushes, kSeeds);
  EXPECT_GT(sum.merged_repeats, kSeeds);
  EXPECT_GT(sum.causes_from_other_sites, kSeeds / 3);
  EXPECT_GT(sum.still_stuck, kSeeds / 10);
}

TEST(CorrelationSeeds, AProcessMayDieAtAnyStep) {
  constexpr std::uint64_t kSeeds = test::rounds(40);
  Coverage sum;
  const auto run = [&](auto seed) { die_at_every_step(seed, Death::Victim::kProcess, sum); };
  if (!for_each_seed(kSeeds, run)) return;
  EXPECT_GT(sum.exited_peers, 0U);
}

TEST(CorrelationSeeds, ASiteMayDieAtAnyStep) {
  constexpr std::uint64_t kSeeds = test::rounds(40);
  Coverage sum;
  const auto run = [&](auto seed) { die_at_every_step(seed, Death::Victim::kSite, sum); };
  if (!for_each_seed(kSeeds, run)) return;
  EXPECT_GT(sum.causes_lost_with_a_site, 0U);
}

TEST(CorrelationSeeds, ASeedReplaysExactly) {
  Coverage first;
  Coverage again;
  Coverage other;
  simulate(7, std::nullopt, first);
  simulate(7, std::nullopt, again);
  simulate(8, std::nullopt, other);
  EXPECT_EQ(first, again);
  EXPECT_NE(first, other);
}

}  // namespace
}  // namespace ibemu::switchd::diagnosis
