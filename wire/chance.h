// Random choices that can be replayed. A *roll* is a pseudo-random number that depends only on a
// seed and on values that identify the choice, so no generator's state has to be shared.
#pragma once

#include <algorithm>
#include <cstdint>

#include "wire/time.h"

namespace ibemu {

/// Returns the roll for `seed` and `facts`, by mixing in each fact with SplitMix64's finaliser.
template <typename... Facts>
constexpr std::uint64_t roll(std::uint64_t seed, Facts... facts) {
  for (const std::uint64_t fact : {static_cast<std::uint64_t>(facts)...}) {
    seed = (seed ^ fact * 0xD1B54A32D192ED03) + 0x9E3779B97F4A7C15;
    seed = (seed ^ seed >> 30) * 0xBF58476D1CE4E5B9;
    seed = (seed ^ seed >> 27) * 0x94D049BB133111EB;
    seed ^= seed >> 31;
  }
  return seed;
}

/// Maps a roll evenly onto the range from 0 up to, but not including, 1.
constexpr double fraction_of(std::uint64_t rolled) {
  return static_cast<double>(rolled >> 11) * 0x1p-53;
}

/// Selects the occasions, such as packets or calls, on which a fault fires. By default it fires on
/// all of them. `nth` takes precedence over `every`, and both over `rate`.
struct Odds {
  /// The probability of firing on each occasion, from 0 to 1.
  double rate = 1;
  std::uint64_t nth = 0;    ///< If not zero, the fault fires only on this occasion, counted from 1.
  std::uint64_t every = 0;  ///< If not zero, the fault fires on each multiple of this occasion.

  /// Returns whether the fault fires on occasion number `occasion`, whose roll is `rolled`.
  constexpr bool hit(std::uint64_t occasion, std::uint64_t rolled) const {
    if (nth != 0) return occasion == nth;
    if (every != 0) return occasion % every == 0;
    return fraction_of(rolled) < rate;
  }
};

/// A random wait, distributed evenly from `mean - jitter` to `mean + jitter`.
struct Delay {
  Duration mean{};
  Duration jitter{};

  /// Returns the wait that the roll selects, which is never negative.
  constexpr Duration draw(std::uint64_t rolled) const {
    const auto offset =
        std::chrono::duration_cast<Duration>(jitter * (2 * fraction_of(rolled) - 1));
    return std::max(mean + offset, Duration{});
  }
};

}  // namespace ibemu
