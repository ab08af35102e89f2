// Looks into the hardware's state, for explanations. Nothing here changes it.
#pragma once

#include "fabric/base/readings.h"
#include "fabric/data/device.h"

namespace ibemu::fabric {

/// Whether the lane has no credit because packets pile up in front of some full host.
bool waits_for_host(const VirtualLane& lane);

/// As Fabric's functions of the same names.
std::vector<VirtualLaneId> route(Port& from, Lid dlid, Sl sl);
std::optional<Starvation> starvation(const Port& port, Vl vl);
std::optional<CreditAccount> credit(const Port& port, Vl vl);
std::vector<VirtualLaneReading> read_lanes(const Port& port);
std::vector<ForwardingEntry> forwarding_table(Device& device);

}  // namespace ibemu::fabric
