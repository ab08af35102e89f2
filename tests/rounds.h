// How often a random test repeats.
#pragma once

#include <cstdint>

namespace ibemu::test {

/// The sanitizers slow each round several times over, and look for other faults than the test does.
constexpr std::uint64_t rounds(std::uint64_t in_a_plain_build) {
#ifdef __SANITIZE_ADDRESS__
  return in_a_plain_build / 5;
#else
  return in_a_plain_build;
#endif
}

}  // namespace ibemu::test
