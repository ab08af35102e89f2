// Time, which the layers that do no I/O take as an argument. The daemon and the provider read it
// from the steady clock, and the simulator supplies virtual time.
#pragma once

#include <chrono>
#include <optional>

namespace ibemu {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

/// The time at which something next needs to be called. It is empty if there is no such time.
using Deadline = std::optional<Instant>;

/// Returns the earlier of two deadlines, of which an empty one counts as the later.
constexpr Deadline earliest(Deadline a, Deadline b) { return !b || (a && *a < *b) ? a : b; }

/// Returns 4.096 us * 2^exponent, the specification's scale for timeouts and lifetimes.
constexpr Duration exponential_time(unsigned exponent) { return Duration{4096LL << exponent}; }

}  // namespace ibemu
