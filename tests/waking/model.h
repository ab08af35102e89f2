// The wait and wake-up protocol, run from a seed.
//
// The decisions are the product's own state machines, and the flags are a real ipc::Presence. The
// model stands in for the drivers round them (Pollers, ProgressThread, Neighbour and the daemon's
// Waker), and for the kernel: rings are counters, and a futex or a socket is a flag. A thread lets
// the others act between any two calls that touch what they share.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>

namespace ibemu::waking {

enum Process : std::uint8_t {
  kReader,     ///< Has a progress thread, and up to three threads that poll, post and arm CQs.
  kDaemon,     ///< Writes packets to the reader, and makes room for the reader's own.
  kNeighbour,  ///< Writes packets to the reader by a bypass.
};

struct Death {
  Process victim = kNeighbour;
  std::uint64_t after_steps = 0;  ///< Counts the victim's own steps.
};

/// How often each situation has arisen, by which a test shows that it has reached them.
struct Coverage {
  std::uint64_t steps = 0;
  std::uint64_t deaths = 0;
  std::uint64_t poller_sleeps = 0;
  std::uint64_t pollers_woken = 0;
  std::uint64_t cancelled_sleeps = 0;  ///< The progress thread's last look has found work.
  std::uint64_t wakeups_by_verbs = 0;
  std::uint64_t wakeups_after_grace = 0;
  std::uint64_t wakeups_for_room = 0;
  std::uint64_t completion_events = 0;
  std::uint64_t work_left_to_naps = 0;

  bool operator==(const Coverage&) const = default;
};

/// Its text is the promise that was broken.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Runs until every thread has ended or sleeps without a limit, and adds to `coverage`. Whenever
/// all threads are blocked, it checks that no work is left that should have woken one.
void run_seed(std::uint64_t seed, std::optional<Death> death, Coverage& coverage);

}  // namespace ibemu::waking
