#include "provider/pinning/run_tree.h"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <vector>

namespace ibemu::pinning {
namespace {

TEST(RunTree, AgreesWithAListOfItsRuns) {
  constexpr std::uint64_t kAddresses = 400;
  std::mt19937 random{1};
  const auto random_range = [&](std::uint64_t max_size) {
    const std::uint64_t start = random() % kAddresses;
    return Range{start, start + 1 + random() % max_size};
  };
  std::vector<pinning::Run> runs(100);
  std::set<const pinning::Run*> present;
  RunTree tree;

  for (int step = 0; step < 2000; ++step) {
    pinning::Run& toggled = runs[random() % runs.size()];
    if (present.erase(&toggled) != 0) {
      tree.erase(toggled);
    } else {
      toggled.pages = random_range(16);
      tree.insert(toggled);
      present.insert(&toggled);
    }

    const Range range = random_range(40);
    std::set<const pinning::Run*> overlapping;
    std::set<std::uint64_t> uncovered;
    for (std::uint64_t address = range.start; address < range.end; ++address)
      uncovered.insert(address);
    for (const pinning::Run* run : present) {
      if (run->pages.overlaps(range)) overlapping.insert(run);
      std::erase_if(uncovered, [&](std::uint64_t address) { return run->pages.contains(address); });
    }

    std::set<const pinning::Run*> visited;
    tree.for_each_overlap(range, [&](const pinning::Run& run) { visited.insert(&run); });
    ASSERT_EQ(visited, overlapping);
    std::set<std::uint64_t> in_gaps;
    tree.for_each_gap(range, [&](Range gap) {
      for (; !gap.empty(); ++gap.start) in_gaps.insert(gap.start);
    });
    ASSERT_EQ(in_gaps, uncovered);
  }
}

}  // namespace
}  // namespace ibemu::pinning
