// Devices with generated GUIDs and default settings, for generators and for files that leave
// details out.
#pragma once

#include <string>

#include "topology/topology.h"

namespace ibemu {

/// Returns a switch. Its GUID contains `serial`, which counts from 1, so that the switch is easy to
/// recognise in a tool's output.
DeviceSpec make_switch(std::string name, std::size_t serial, std::size_t port_count);

/// Returns an adapter of the node that has this name and `serial`. `index` counts the node's
/// adapters from 0.
DeviceSpec make_adapter(const std::string& node, std::size_t serial, std::size_t index,
                        std::size_t port_count);

/// Sets the device's GUID, and derives its system GUID and port GUIDs from that.
void set_guid(DeviceSpec& device, Guid guid);

/// Returns "node1" for that node's first adapter, then "node1/ibemu1" and so on.
std::string adapter_name(const std::string& node, std::size_t index);

}  // namespace ibemu
