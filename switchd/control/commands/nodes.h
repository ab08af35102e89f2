// Finds what a request names among the devices of this daemon's site.
#pragma once

#include <string_view>

#include "fabric/fabric.h"

namespace ibemu::switchd::commands {

/// Throws an os::Error that names the device's site, unless this daemon runs the device.
void require_local(const fabric::Fabric& fabric, DeviceId device);

/// Returns the index of a node that this daemon runs, and throws for any other. An empty name
/// stands for the first node of this site.
std::size_t find_local_node(const fabric::Fabric& fabric, std::string_view name);

}  // namespace ibemu::switchd::commands
