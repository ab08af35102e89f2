// Topologies as text, so that a test can compare whole ones and show where they differ.
#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "topology/load.h"

namespace ibemu {

/// Such as "node1:1 4xEDR - sw1:1 4xEDR".
inline std::vector<std::string> cables_of(const Topology& topology) {
  const auto end = [&](const CableEnd& e) {
    return fmt::format("{} {}x{}", name_of(topology, e.port), lane_count(e.width),
                       ibemu::name_of(e.speed));
  };
  std::vector<std::string> lines;
  lines.reserve(topology.cables.size());
  for (const CableSpec& cable : topology.cables)
    lines.push_back(end(cable.a) + " - " + end(cable.b));
  return lines;
}

/// Such as "sw1 'description' 8 ports 0x1", and then any port GUIDs.
inline std::vector<std::string> devices_of(const Topology& topology) {
  std::vector<std::string> lines;
  for (const DeviceSpec& device : topology.devices) {
    lines.push_back(fmt::format("{} '{}' {} ports {:#x}", device.name, device.description,
                                device.port_count, device.guid.value));
    for (const Guid guid : device.port_guids) lines.back() += fmt::format(" {:#x}", guid.value);
  }
  return lines;
}

/// The message of the TopologyError that `action` throws.
inline std::string refusal(const auto& action) {
  try {
    action();
  } catch (const TopologyError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace ibemu
