// Time as an argument. Only code that does I/O reads a clock; the simulator makes its own up.
#pragma once

#include <chrono>
#include <optional>

namespace ibemu {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

/// When something next needs to be called, if ever.
using Deadline = std::optional<Instant>;

constexpr Deadline earliest(Deadline a, Deadline b) { return !b || (a && *a < *b) ? a : b; }

/// 4.096 us * 2^exponent, the specification's scale for timeouts and lifetimes.
constexpr Duration exponential_time(unsigned exponent) { return Duration{4096LL << exponent}; }

}  // namespace ibemu
