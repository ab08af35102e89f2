#pragma once

#include <sys/types.h>

#include <span>

namespace ibemu::test {

/// What a process holds that could leak.
struct Footprint {
  static Footprint of(pid_t pid);
  /// The least of each, which leaves out what is held only for a while.
  static Footprint floor_of(std::span<const Footprint> readings);

  long private_kib = 0;  ///< Resident and anonymous: the heap and the stacks.
  long descriptors = 0;
  long shared_mappings = 0;
};

}  // namespace ibemu::test
