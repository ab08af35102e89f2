// Every fuzz target, on its seeds and on seeded mutations of them.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/mutation.h"

namespace ibemu::fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

namespace {

constexpr unsigned kSecondsForOneInput = 120;

/// What a child leaves for its parent, however it ends.
struct Progress {
  std::uint64_t seed;
  std::uint64_t acted_on;
};

Progress& shared_progress() {
  static void* const page =
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return *static_cast<Progress*>(page);
}

[[noreturn]] void try_mutations(const Target& target, std::uint64_t rounds, Progress& progress) {
  const std::vector<Input> seeds = target.seeds();
  for (progress = {.seed = 1}; progress.seed <= rounds; ++progress.seed) {
    alarm(kSecondsForOneInput);
    if (target.run(mutation_of(seeds, progress.seed))) ++progress.acted_on;
  }
  std::exit(EXIT_SUCCESS);
}

using Properties = testing::TestWithParam<Target>;

TEST_P(Properties, TheProductActsOnEverySeed) {
  for (unsigned count = 0; const Input& seed : GetParam().seeds()) {
    ++count;
    EXPECT_TRUE(GetParam().run(seed)) << "seed " << count;
  }
}

TEST_P(Properties, HoldForMutations) {
  const Target& target = GetParam();
  if (const char* seed = std::getenv("IBEMU_SEED")) {
    target.run(mutation_of(target.seeds(), std::stoull(seed)));
    return;
  }
  const char* const wanted = std::getenv("IBEMU_SEEDS");
  const std::uint64_t rounds = wanted != nullptr ? std::stoull(wanted) : target.rounds;
  // In a child, so that the seed is also told after a crash, a sanitizer's report or a hang.
  Progress& progress = shared_progress();
  ASSERT_EXIT(try_mutations(target, rounds, progress), testing::ExitedWithCode(EXIT_SUCCESS), "")
      << "Replay with IBEMU_SEED=" << progress.seed << " and --gtest_filter='*Mutations/"
      << target.name << "'";
  EXPECT_GE(progress.acted_on, rounds / 50) << "Too few mutations get past the first checks.";
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Properties, testing::ValuesIn(targets()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ibemu::fuzz
