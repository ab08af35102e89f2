#include "fabric/mgmt/sweep/subnet.h"

#include <algorithm>

namespace ibemu::fabric::sweep {
namespace {

routing::SwitchPort place_of(const Port& port) { return {port.node->index, port.number}; }

bool faces_switch(const Port& port) { return port.peer != nullptr && port.peer->node->is_switch(); }

}  // namespace

std::string Port::name() const {
  // It goes into the log, which may be a terminal, and any node can describe itself as it likes.
  std::string text = node->description.to_string();
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return text + ":" + std::to_string(number);
}

Node* Subnet::find_node(Guid guid) const {
  const auto found = node_by_guid.find(guid);
  return found == node_by_guid.end() ? nullptr : found->second;
}

Port* Subnet::find_port(Guid guid) const {
  const auto found = port_by_guid.find(guid);
  return found == port_by_guid.end() ? nullptr : found->second;
}

Port* Subnet::find_port(Lid lid) const {
  return lid.value < port_by_lid.size() ? port_by_lid[lid.value] : nullptr;
}

void Subnet::index() {
  for (Port* port : end_ports) {
    if (!port->lid().is_unicast()) continue;
    port_by_lid.resize(
        std::max<std::size_t>(port_by_lid.size(), port->lid().value + port->lid_count()));
    std::fill_n(port_by_lid.begin() + port->lid().value, port->lid_count(), port);
    if (faces_switch(*port)) {
      wiring.end_ports.push_back({port->guid, port->lid(), port->info.lmc, place_of(*port->peer)});
    }
  }
  for (const Node* node : switches) {
    wiring.switches.push_back({node->info.node_guid, node->ports[0].lid()});
    for (const Port& port : node->ports) {
      if (faces_switch(port) && place_of(port) < place_of(*port.peer)) {
        wiring.links.push_back({place_of(port), place_of(*port.peer)});
      }
    }
  }
}

}  // namespace ibemu::fabric::sweep
