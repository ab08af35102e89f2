#pragma once

#include <ctime>

#include "wire/time.h"

namespace ibemu::os {

inline Instant now() { return std::chrono::steady_clock::now(); }

constexpr timespec to_timespec(Duration duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return {.tv_sec = seconds.count(), .tv_nsec = (duration - seconds).count()};
}

}  // namespace ibemu::os
