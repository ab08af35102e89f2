// The system calls behind the waiting policies of this folder.
#pragma once

#include "os/waiting/idle_policy.h"
#include "os/waiting/pace.h"
#include "wire/time.h"

namespace ibemu::os {

/// Returns this CPU's pace, which the first call measures by timing a few system calls.
Pace measured_pace();
inline Duration at_pace(Duration time) { return measured_pace().stretch(time); }

/// Offers the core to other threads. Returns the time at which the caller has it back.
Instant yield_core();

/// Carries out IdlePolicy for one thread's polling loop.
class AdaptiveWait {
 public:
  /// Starts afresh, after the loop has found work or has slept.
  void reset() { policy_.reset(); }

  /// Passes a little time after the loop has found no work. Returns false if it should sleep.
  [[nodiscard]] bool pause(Instant now);

 private:
  IdlePolicy policy_{measured_pace()};
};

/// Asks for short time slices for the calling thread. From Linux 6.12 on it then gets the core as
/// soon as it wakes, and not when a spinning program's slice is over. Older kernels ignore this.
void ask_for_short_time_slices();

}  // namespace ibemu::os
