// Luck that can be replayed: every roll is a function of a seed and of what it is about.
#pragma once

#include <algorithm>
#include <cstdint>

#include "wire/time.h"

namespace ibemu {

/// Stirs each fact into the seed with SplitMix64's finaliser.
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

/// From 0 up to, but not including, 1.
constexpr double fraction_of(std::uint64_t rolled) {
  return static_cast<double>(rolled >> 11) * 0x1p-53;
}

/// Which of its occasions a fault takes. By default, all.
struct Odds {
  double rate = 1;
  std::uint64_t nth = 0;    ///< Only this one, counted from 1.
  std::uint64_t every = 0;  ///< This one and its multiples.

  constexpr bool hit(std::uint64_t occasion, std::uint64_t rolled) const {
    if (nth != 0) return occasion == nth;
    if (every != 0) return occasion % every == 0;
    return fraction_of(rolled) < rate;
  }
};

/// A wait that is spread evenly over `mean` plus and minus `jitter`.
struct Delay {
  Duration mean{};
  Duration jitter{};

  constexpr Duration draw(std::uint64_t rolled) const {
    const auto offset =
        std::chrono::duration_cast<Duration>(jitter * (2 * fraction_of(rolled) - 1));
    return std::max(mean + offset, Duration{});
  }
};

}  // namespace ibemu
