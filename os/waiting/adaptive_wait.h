#pragma once

#include "os/waiting/core_sharing.h"
#include "wire/time.h"

namespace ibemu::os {

/// A short time that was chosen for a real CPU. Under an emulator, where waking a thread takes far
/// longer and so does all else, it is stretched by what a system call costs.
Duration at_pace(Duration time);

/// What a polling loop does when it finds no work, on a machine that may have no spare core.
///
/// Spinning is fastest but starves whoever would make the work, and sleeping costs tens of
/// microseconds a hop. So it spins briefly, then yields, then sleeps. Beside a process that never
/// yields, each yield would lose a whole time slice, so there it goes straight from spin to sleep.
class AdaptiveWait {
 public:
  /// The loop found work, or has slept.
  void reset() { idle_since_.reset(); }

  /// The loop found none. Passes a little time and returns true, or returns false: time to sleep.
  [[nodiscard]] bool pause(Instant now);
  /// Yields once, unless that has lately cost a whole time slice.
  void make_way(Instant now) {
    if (!core_.is_hogged(now)) yield(now);
  }

 private:
  void yield(Instant now);

  Deadline idle_since_;
  CoreSharing core_;
};

/// From Linux 6.12 on, a thread that asks for short turns gets the core as soon as it wakes, and
/// not when a spinning program's turn is over. Older kernels ignore the request.
void ask_for_short_turns();

}  // namespace ibemu::os
