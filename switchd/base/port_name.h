#pragma once

#include "ipc/control/messages/common.h"
#include "topology/topology.h"

namespace ibemu::switchd {

/// Returns a port as the control protocol names it.
inline ipc::PortName port_name(const Topology& topology, PortId port) {
  return {topology.devices[port.device].name, port.number};
}

}  // namespace ibemu::switchd
