#pragma once

#include "wire/time.h"

namespace ibemu::os {

/// What a thread has learnt, from how long its yields took, about who else wants its core.
class CoreSharing {
 public:
  void note_yield(Instant began, Instant ended);

  /// Whether the last yield let another thread run.
  bool is_shared() const { return is_shared_; }
  /// Whether a yield has lately cost a whole time slice, as it does beside a thread that never
  /// yields. This holds for longer each time that it happens again.
  bool is_hogged(Instant now) const { return now < hogged_until_; }

 private:
  bool is_shared_ = false;
  Instant hogged_until_;
  Duration hogged_for_{};
};

}  // namespace ibemu::os
