#pragma once

#include "wire/mad/smp.h"

namespace ibemu::fabric {

/// What a node does next with a directed-route SMP. `port` is for kSendByPort, and `lid` for
/// kSendByLid.
struct DirectedStep {
  enum class Action : std::uint8_t { kDiscard, kConsume, kSendByPort, kSendByLid };

  Action action = Action::kDiscard;
  std::uint8_t port = 0;
  Lid lid;
};

/// Takes an SMP through one node, and updates its hop pointer and return path (IBA vol. 1, 14.2.2).
/// `arrival` is the port that it came in by, and is empty if the SMP starts at this node.
DirectedStep take_directed_step(wire::Mad& smp, bool in_switch,
                                std::optional<std::uint8_t> arrival);

/// Returns whether an SMP that starts at this node travels by LID until its directed part begins.
bool starts_by_lid(const wire::Mad& smp);

}  // namespace ibemu::fabric
