#pragma once

#include "topology/topology.h"

namespace ibemu::fabric {

/// One data VL of one port, as a sender.
struct VirtualLaneId {
  PortId port;
  Vl vl;

  constexpr auto operator<=>(const VirtualLaneId&) const = default;
};

/// A lane that has packets to send, or had until they expired, and no credit for them.
struct Starvation {
  Instant since;
  bool has_packets = false;
  bool is_withheld = false;  ///< By a fault.
  /// The lane of the next switch at which the packets wait that fill its buffer.
  std::optional<VirtualLaneId> waits_for;
  bool host_is_full = false;  ///< The adapter at the other end has packets that nobody takes.
};

/// A lane's credit, in blocks. None has leaked if `due` equals `full` whenever the fabric is idle.
struct CreditAccount {
  unsigned usable = 0;  ///< By the sender, now.
  unsigned due = 0;     ///< Once it has heard all that the receiver has to say.
  unsigned full = 0;
};

}  // namespace ibemu::fabric
