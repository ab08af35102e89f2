#include <fmt/core.h>

#include <algorithm>

#include "fabric/topology/load.h"
#include "fabric/topology/text.h"

namespace ibemu::fabric {
namespace {

bool answers_to(const DeviceSpec& adapter, std::string_view text, std::optional<Guid> guid) {
  return adapter.name == text || trim(adapter.description) == text ||
         (guid && (adapter.guid == *guid || std::ranges::count(adapter.port_guids, *guid) != 0));
}

}  // namespace

std::size_t find_node(const Topology& topology, std::string_view text) {
  text = trim(text);
  const std::optional<Guid> guid = parse_guid(text);
  std::vector<std::string_view> names;
  std::vector<std::string_view> matches;
  std::size_t match = 0;
  for (std::size_t index = 0; index < topology.nodes.size(); ++index) {
    const NodeSpec& node = topology.nodes[index];
    if (node.name == text) return index;
    names.push_back(node.name);
    if (std::ranges::any_of(node.adapters, [&](DeviceId adapter) {
          return answers_to(topology.devices[adapter], text, guid);
        })) {
      matches.push_back(node.name);
      match = index;
    }
  }
  if (matches.size() == 1) return match;
  if (names.empty()) throw TopologyError("the topology has no node");
  if (matches.empty()) {
    throw TopologyError(fmt::format("unknown node {}; use {}", quote(text), list_of(names)));
  }
  throw TopologyError(
      fmt::format("{} describes {} nodes; use {}", quote(text), matches.size(), list_of(matches)));
}

std::string name_of(const Topology& topology, PortId port) {
  return fmt::format("{}:{}", topology.devices[port.device].name, port.number);
}

}  // namespace ibemu::fabric
