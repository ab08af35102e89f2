// A fabric of up to three sites, each with a FailureCorrelator, whose connections fail in known
// ways.
//
// A seed picks the failures, and the order of every step: what processes write, each journal that a
// daemon reads, its turns, and the questions and answers between sites. Only what holds in a real
// fabric is kept in order. The simulation knows the true causes, and checks the logs against them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace ibemu::switchd::diagnosis {

struct Death {
  enum class Victim : std::uint8_t { kProcess, kSite };

  Victim victim = Victim::kProcess;
  std::size_t step = 0;
};

/// Counts what has happened, so that a test can tell that the hard cases were reached.
struct Coverage {
  std::size_t steps = 0;
  std::size_t failures = 0;
  std::size_t linked_flushes = 0;
  std::size_t merged_repeats = 0;
  std::size_t causes_from_other_sites = 0;
  std::size_t causes_lost_with_a_site = 0;
  std::size_t exited_peers = 0;
  std::size_t still_stuck = 0;

  bool operator==(const Coverage&) const = default;
};

/// Runs until nothing is left to do, and adds to `coverage`. Throws std::logic_error, with the
/// rule, if a correlator breaks one.
void simulate(std::uint64_t seed, std::optional<Death> death, Coverage& coverage);

}  // namespace ibemu::switchd::diagnosis
