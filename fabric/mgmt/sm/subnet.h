// What the subnet manager knows. All of it was learnt by SMPs, or written by them.
#pragma once

#include <bitset>
#include <deque>
#include <map>
#include <vector>

#include "fabric/routing/routing.h"
#include "wire/mad/port_info.h"
#include "wire/mad/tables.h"

namespace ibemu::fabric::sm {

/// The port to leave each node by, from the manager's own on.
using Route = std::vector<std::uint8_t>;

struct Node;

struct Port {
  Node* node = nullptr;
  std::uint8_t number = 0;
  bool known = false;  ///< Whether `info` has been read. An adapter's port may be out of reach.
  wire::PortInfo info;
  Port* peer = nullptr;
  wire::SlToVlTable sl_to_vl;  ///< If it has a peer. The same for every input port.

  // Only in an end port: an adapter's, or port 0 of a switch.
  Guid guid;
  Route route;
  std::optional<wire::SmInfo> manager;  ///< Another one that runs there.
  std::vector<PKey> pkeys;

  bool is_end_port() const { return guid != Guid{}; }
  const Port& end_port() const;
  Lid lid() const { return end_port().info.lid; }
  unsigned lid_count() const { return 1U << end_port().info.lmc; }
  Gid gid() const { return {end_port().info.gid_prefix, end_port().guid}; }
  /// How an SMP's modifier names this port.
  std::uint32_t selector() const;
  /// Such as "leaf1:3".
  std::string name() const;
};

struct Node {
  using MulticastBlock = std::array<std::bitset<256>, wire::MulticastForwardingTable::kCount>;

  wire::NodeInfo info;
  wire::NodeDescription description;
  std::vector<Port> ports;  ///< By number, so outside a switch the first is not used.

  // Only in a switch.
  wire::SwitchInfo switch_info;
  routing::SwitchIndex index = 0;
  routing::SwitchRoutes routes;
  std::map<std::uint16_t, MulticastBlock> multicast;

  bool is_switch() const { return info.type == wire::NodeType::kSwitch; }
  const Route& route() const { return ports[0].route; }
};

inline const Port& Port::end_port() const { return node->is_switch() ? node->ports[0] : *this; }
inline std::uint32_t Port::selector() const { return node->is_switch() ? number : 0; }

/// Its parts point at each other, so it stays where it is made.
struct Subnet {
  using Arbitration = std::map<std::uint32_t, wire::VlArbitrationTable>;  ///< By block.

  Subnet() = default;
  Subnet(const Subnet&) = delete;
  Subnet& operator=(const Subnet&) = delete;

  std::deque<Node> nodes;  ///< In the order of discovery.
  std::vector<Node*> switches;
  std::vector<Port*> end_ports;  ///< The manager's own comes first.
  std::map<Guid, Node*> node_by_guid;
  std::map<Guid, Port*> port_by_guid;
  std::vector<Port*> port_by_lid;
  routing::Subnet graph;
  Arbitration arbitration;  ///< Of every port that has a peer.

  Port& own_port() const { return *end_ports.front(); }
  /// These return null for a stranger.
  Node* find_node(Guid guid) const;
  Port* find_port(Guid guid) const;
  Port* find_port(Lid lid) const;

  /// Builds `port_by_lid` and `graph`, once the ports have their LIDs.
  void index();
};

}  // namespace ibemu::fabric::sm
