#pragma once

#include <chrono>

#include "os/clock.h"
#include "wire/time.h"

namespace ibemu::os {

/// Converts times of the steady clock to the time of day. One time always gives the same result,
/// and a later one no earlier result, unless somebody has set the system's clock in between.
///
/// It reads both clocks. It has no lock, so only one thread at a time may use it.
class WallClock {
 public:
  Duration since_epoch(Instant time) {
    // The two clocks run at one rate, but cannot be read at once, so their difference is known only
    // within bounds. New bounds that overlap the old ones are no sign that it has changed.
    const Instant before = now();
    const Duration wall = std::chrono::system_clock::now().time_since_epoch();
    const Bounds bounds{wall - now().time_since_epoch(), wall - before.time_since_epoch()};
    if (bounds.least > offset_.most || bounds.most < offset_.least) offset_ = bounds;
    return time.time_since_epoch() + offset_.least;
  }

 private:
  struct Bounds {
    Duration least{};
    Duration most{};
  };

  Bounds offset_;
};

}  // namespace ibemu::os
