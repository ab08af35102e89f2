#pragma once

#include "os/waiting/pace.h"
#include "wire/time.h"

namespace ibemu::os {

/// What one thread has learnt, from how long its yields took, about who else wants its core.
///
/// A *hog* is a thread that never yields. Yielding to one costs a whole time slice, which is
/// milliseconds, so a thread that shares its core with a hog does better to sleep.
///
/// It reads no clock, and only its own thread uses it.
class CoreSharing {
 public:
  explicit constexpr CoreSharing(Pace pace) : pace_(pace) {}

  void note_yield(Instant began, Instant ended);

  /// Returns whether the last yield let another thread run.
  bool is_shared() const { return is_shared_; }
  /// Returns whether a yield has lately gone to a hog. The answer stays true for 4 ms, and for up
  /// to 256 ms if that keeps happening.
  bool is_hogged(Instant now) const { return now < hogged_until_; }

 private:
  Pace pace_;
  bool is_shared_ = false;
  Instant hogged_until_;
  Duration hogged_for_{};
};

}  // namespace ibemu::os
