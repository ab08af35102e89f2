#pragma once

#include "wire/time.h"

namespace ibemu::os {

/// How much slower this CPU is than the real ones for which the waiting times were chosen. Under an
/// emulator, waking a thread takes far longer and so does all else, so those times are stretched.
class Pace {
 public:
  /// Makes the pace of a real CPU, which stretches nothing.
  constexpr Pace() = default;
  explicit constexpr Pace(int slowness) : slowness_(slowness) {}

  constexpr Duration stretch(Duration time) const { return time * slowness_; }

 private:
  int slowness_ = 1;
};

}  // namespace ibemu::os
