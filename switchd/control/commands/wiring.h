#pragma once

#include "ipc/control/messages/wiring.h"
#include "topology/topology.h"

namespace ibemu::switchd::commands {

/// Answers the command wiring, which lists what never changes: the devices and the cables. Devices
/// name their site only if `has_sites`, since one daemon may also run all of a topology's sites.
ipc::WiringReply wiring(const Topology& topology, bool has_sites);

}  // namespace ibemu::switchd::commands
