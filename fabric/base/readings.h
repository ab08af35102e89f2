// What a fabric tells those who look into it.
#pragma once

#include <vector>

#include "fabric/base/starvation.h"

namespace ibemu::fabric {

/// One entry of a switch's linear forwarding table.
struct ForwardingEntry {
  Lid lid;
  std::uint8_t port = 0;
  /// With adaptive routing, all the ports that the switch may choose from.
  std::vector<std::uint8_t> choices;
};

/// One data VL of one port, as a sender. Sizes are in blocks of 64 bytes.
struct VirtualLaneReading {
  Vl vl;
  bool is_used = false;  ///< Whether a packet has ever taken it, in either direction.
  unsigned credit = 0;
  unsigned full_credit = 0;
  unsigned queued = 0;  ///< What waits to leave by it. An adapter's packets wait in their rings.
  std::optional<Starvation> starvation;
};

/// What a sweep of the built-in subnet manager has come to.
struct SweepReport {
  enum class Outcome : std::uint8_t { kConfigured, kIncomplete, kLeftToAnother };

  Outcome outcome = Outcome::kConfigured;
  std::uint32_t smps = 0;
  std::size_t switches = 0;
  std::size_t adapters = 0;
  std::size_t rerouted_switches = 0;  ///< Those whose unicast table it has written to.
};

}  // namespace ibemu::fabric
