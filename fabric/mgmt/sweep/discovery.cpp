#include "fabric/mgmt/sweep/discovery.h"

#include "topology/limits.h"

namespace ibemu::fabric::sweep {
namespace {

using wire::NodeInfo;
using wire::PortInfo;

/// Issues the SMPs of discovery. It holds only two pointers, so that every handler can have a copy.
class Discovery {
 public:
  Discovery(SmpQueue& smps, Subnet& subnet) : smps_(&smps), subnet_(&subnet) {}

  /// Reads the NodeInfo at the end of `route`, whose last cable starts at `from`.
  void probe(const DirectedRoute& route, Port* from) const {
    smps_->get<NodeInfo>(route, 0, [*this, route, from](const NodeInfo& info) {
      if (info.port_count <= kMaxPorts && info.local_port <= info.port_count)
        add_found(info, route, from);
    });
  }

 private:
  void add_found(const NodeInfo& info, const DirectedRoute& route, Port* from) const {
    Node*& node = subnet_->node_by_guid[info.node_guid];
    if (node == nullptr) node = &add_node(info, route);
    if (info.local_port >= node->ports.size()) return;

    Port& port = node->ports[info.local_port];
    if (from != nullptr) {
      from->peer = &port;
      port.peer = from;
    }
    if (!node->is_switch() && !port.is_end_port()) {
      add_end_port(port, info, route);
      read_port(port);
    }
  }

  Node& add_node(const NodeInfo& info, const DirectedRoute& route) const {
    Node& node = subnet_->nodes.emplace_back(Node{.info = info});
    node.ports.resize(info.port_count + 1);
    for (std::uint8_t number = 0; Port & port : node.ports) {
      port.node = &node;
      port.number = number++;
    }
    smps_->get<wire::NodeDescription>(route, 0,
                                      [&node](const auto& text) { node.description = text; });
    if (node.is_switch()) {
      node.index = static_cast<routing::SwitchIndex>(subnet_->switches.size());
      subnet_->switches.push_back(&node);
      add_end_port(node.ports[0], info, route);
      smps_->later([*this, &node] { read_switch(node); });
    }
    return node;
  }

  void add_end_port(Port& port, const NodeInfo& info, const DirectedRoute& route) const {
    port.guid = info.port_guid;
    port.route = route;
    subnet_->end_ports.push_back(&port);
    subnet_->port_by_guid[port.guid] = &port;
  }

  void read_switch(Node& node) const {
    smps_->get<wire::SwitchInfo>(node.route(), 0,
                                 [&node](const auto& info) { node.switch_info = info; });
    for (Port& port : node.ports) read_port(port);
  }

  void read_port(Port& port) const {
    const std::uint32_t modifier = port.selector() | PortInfo::kExtendedSpeedsModifier;
    smps_->get<PortInfo>(port.end_port().route, modifier, [*this, &port](const PortInfo& info) {
      port.info = info;
      port.known = true;
      DirectedRoute onward = port.end_port().route;
      if (port.number == 0 || port.peer != nullptr || info.state == PortState::kDown ||
          onward.size() == wire::Smp::kMaxHops) {
        return;
      }
      onward.push_back(port.number);
      probe(onward, &port);
    });
  }

  SmpQueue* smps_;
  Subnet* subnet_;
};

}  // namespace

void discover(SmpQueue& smps, Subnet& subnet) { Discovery{smps, subnet}.probe({}, nullptr); }

bool prune(Subnet& subnet) {
  if (subnet.end_ports.empty() || !subnet.own_port().known) return false;
  const auto usable = [](const Port& port) {
    return port.known && port.end_port().known && port.info.state != PortState::kDown;
  };
  for (Node& node : subnet.nodes) {
    for (Port& port : node.ports) {
      if (port.peer != nullptr && !(usable(port) && usable(*port.peer))) port.peer = nullptr;
    }
  }
  std::erase_if(subnet.end_ports, [](const Port* port) { return !port->known; });
  std::erase_if(subnet.port_by_guid, [](const auto& entry) { return !entry.second->known; });
  std::erase_if(subnet.switches, [](const Node* node) { return !node->ports[0].known; });
  for (routing::SwitchIndex index = 0; Node * node : subnet.switches) node->index = index++;
  return true;
}

bool has_unreachable_part(const Subnet& subnet) {
  return std::ranges::any_of(subnet.switches, [](const Node* node) {
    return node->route().size() == wire::Smp::kMaxHops &&
           std::ranges::any_of(node->ports, [](const Port& port) {
             return port.number != 0 && port.peer == nullptr && port.info.state != PortState::kDown;
           });
  });
}

}  // namespace ibemu::fabric::sweep
