// The devices that ibemu makes up, for generators and for files that leave details out.
#pragma once

#include <string>

#include "topology/topology.h"

namespace ibemu {

/// Its GUID holds `serial`, from 1, so that it is easy to recognise in a tool's output.
DeviceSpec make_switch(std::string name, std::size_t serial, std::size_t port_count);

/// Adapter `index`, from 0, of the node with this name and `serial`.
DeviceSpec make_adapter(const std::string& node, std::size_t serial, std::size_t index,
                        std::size_t port_count);

/// Also gives it the system GUID and the port GUIDs that follow from `guid`.
void set_guid(DeviceSpec& device, Guid guid);

/// "node1" for a node's first adapter, then "node1/ibemu1" and so on.
std::string adapter_name(const std::string& node, std::size_t index);

}  // namespace ibemu
