#include "fabric/mgmt/sweep/switch_setup.h"

#include <utility>

namespace ibemu::fabric::sweep {
namespace {

template <typename Block, typename Entry>
void write_table(SmpQueue& smps, const DirectedRoute& route, const std::vector<Entry>& table,
                 const std::vector<Entry>& earlier, Entry unset) {
  for (std::uint32_t number = 0; number * Block::kCount < table.size(); ++number) {
    const Block block = Block::cut(table, number, unset);
    if (number * Block::kCount >= earlier.size() || block != Block::cut(earlier, number, unset)) {
      smps.set(route, number, block);
    }
  }
}

void write_port_groups(SmpQueue& smps, const Node& node,
                       std::span<const routing::PortList> earlier) {
  const auto& groups = node.routes.groups;
  for (std::uint32_t number = 1; number < groups.size(); ++number) {
    if (number < earlier.size() && groups[number] == earlier[number]) continue;
    wire::AdaptivePortGroup group;
    for (const std::uint8_t port : groups[number]) group.entries[port] = true;
    smps.set(node.route(), number, group);
  }
}

}  // namespace

const Node* earlier_state(const Node& node, const Subnet* before) {
  const Node* earlier = before != nullptr ? before->find_node(node.info.node_guid) : nullptr;
  return earlier != nullptr && earlier->switch_info.linear_top == node.switch_info.linear_top
             ? earlier
             : nullptr;
}

void write_unicast_routes(SmpQueue& smps, Node& node, const Node* earlier, std::uint8_t lifetime) {
  const routing::SwitchRoutes none;
  const routing::SwitchRoutes& old = earlier != nullptr ? earlier->routes : none;
  write_table<wire::LinearForwardingTable>(smps, node.route(), node.routes.port_of_lid,
                                           old.port_of_lid, wire::kNoPort);
  write_port_groups(smps, node, old.groups);
  write_table<wire::AdaptiveForwardingTable>(smps, node.route(), node.routes.group_of_lid,
                                             old.group_of_lid, std::uint16_t{0});

  // PortStateChange is written back as it was read, which clears it if it was set then.
  const std::size_t size = std::max<std::size_t>(node.routes.port_of_lid.size(), 1);
  node.switch_info.linear_top = Lid{static_cast<std::uint16_t>(size - 1)};
  node.switch_info.lifetime = lifetime;
  smps.set(node.route(), 0, node.switch_info,
           [&node](const wire::SwitchInfo& info) { node.switch_info = info; });
}

std::uint8_t mask_positions(const Node& node) {
  return divide_rounding_up(node.ports.size(), wire::kPortsPerMask);
}

wire::MulticastForwardingTable masks_at(const Node::MulticastBlock& block, std::uint32_t position) {
  wire::MulticastForwardingTable masks;
  std::ranges::transform(block, masks.entries.begin(), [&](const std::bitset<256>& ports) {
    return (ports >> std::size_t{position} * wire::kPortsPerMask & std::bitset<256>{0xFFFF})
        .to_ulong();
  });
  return masks;
}

void write_multicast_tree(SmpQueue& smps, Subnet& subnet, Lid lid,
                          std::span<const routing::PortList> tree) {
  const auto [number, entry] =
      std::div(lid.value - kFirstMulticastLid.value, int{wire::MulticastForwardingTable::kCount});
  for (Node* node : subnet.switches) {
    std::bitset<256> ports;
    for (const std::uint8_t port : tree[node->index]) ports.set(port);
    if (ports.none() && !node->multicast.contains(number)) continue;
    Node::MulticastBlock& block = node->multicast[number];
    if (std::exchange(block[entry], ports) == ports) continue;
    for (std::uint32_t position = 0; position < mask_positions(*node); ++position) {
      smps.set(node->route(), position << wire::kMaskPositionShift | number,
               masks_at(block, position));
    }
  }
}

}  // namespace ibemu::fabric::sweep
