#pragma once

#include <chrono>
#include <cstdint>

#include "os/waiting/core_sharing.h"
#include "os/waiting/pace.h"
#include "wire/time.h"

namespace ibemu::os {

/// Decides what a polling loop does when it finds no work, on a machine that may have no spare
/// core.
///
/// Spinning is fastest but starves whoever would make the work, and sleeping costs tens of
/// microseconds a hop. So the loop spins briefly, then yields, then sleeps. Beside a hog (see
/// CoreSharing) it goes straight from spinning to sleep.
///
/// It reads no clock and makes no system call: AdaptiveWait does both for it. Only one thread at a
/// time may use it.
class IdlePolicy {
 public:
  enum class Action : std::uint8_t { kSpin, kYield, kSleep };

  static constexpr Duration kSpinTime = std::chrono::microseconds{2};
  /// A loop that has been idle for this long sleeps.
  static constexpr Duration kYieldTime = std::chrono::microseconds{200};

  explicit constexpr IdlePolicy(Pace pace) : pace_(pace), core_(pace) {}

  /// Starts afresh, after the loop has found work or has slept.
  void reset() { idle_since_.reset(); }

  /// Returns what to do before the next look for work. The caller reports a yield to note_yield().
  [[nodiscard]] Action after_idle_pass(Instant now) {
    if (!idle_since_) idle_since_ = now;
    const Duration idle = now - *idle_since_;
    const bool has_spun = idle >= pace_.stretch(kSpinTime);
    if (core_.is_hogged(now)) return has_spun ? Action::kSleep : Action::kSpin;
    if (idle >= pace_.stretch(kYieldTime)) return Action::kSleep;
    return has_spun || core_.is_shared() ? Action::kYield : Action::kSpin;
  }

  void note_yield(Instant began, Instant ended) { core_.note_yield(began, ended); }

 private:
  Pace pace_;
  Deadline idle_since_;
  CoreSharing core_;
};

}  // namespace ibemu::os
