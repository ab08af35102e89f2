// /dev/infiniband/umadN and issmN, by which programs use a port's QP0 and QP1.
#pragma once

#include "switchd/kernel/device_files.h"
#include "topology/topology.h"

namespace ibemu::switchd {

/// The port of umad0 and issm0, then that of umad1 and issm1, and so on.
std::vector<PortId> umad_ports(const Topology& topology, const NodeSpec& node);

OpenDeviceFile open_umad;
/// While it is open the port says that it has a subnet manager. A second opener waits.
OpenDeviceFile open_issm;

}  // namespace ibemu::switchd
