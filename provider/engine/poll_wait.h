// Carries out os::PollPolicy for the program's threads.
#pragma once

#include "provider/engine/engine.h"

namespace ibemu::provider {

/// The bit by which the calling thread is woken from a sleep in a poll. A CQ that the thread has
/// found empty is given this bit as its tag.
ipc::SleepFlag::Sleepers pollers_bit();

/// Remembers whether a thread has found one CQ empty since that thread last waited.
class EmptyPollMark {
 public:
  /// Marks the CQ for the calling thread. Returns whether it bore that mark already. The caller
  /// holds the engine's lock.
  bool mark();

 private:
  const void* thread_ = nullptr;
  std::uint64_t waits_ = 0;
};

/// The calling thread's poll has found nothing. The caller must not hold the engine's lock. Returns
/// whether the thread gave up its core.
[[nodiscard]] bool pause_after_empty_poll(Engine& engine, Instant polled_at, bool is_repeat);
/// The calling thread's poll has found a completion, or has moved packets.
void note_fruitful_poll();

}  // namespace ibemu::provider
