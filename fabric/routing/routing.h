// Forwarding tables for a discovered subnet. Every result depends on the arguments alone.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fabric/routing/subnet.h"
#include "topology/topology.h"

namespace ibemu::fabric::routing {

/// In a linear forwarding table: the LID is unknown or out of reach.
inline constexpr std::uint8_t kNoPort = 0xFF;

/// Port numbers of one switch, in ascending order.
using PortList = std::vector<std::uint8_t>;

struct Options {
  RoutingEngine engine = RoutingEngine::kMinHop;
  std::vector<Guid> root_switches;  ///< For up/down. If none is in the subnet, the engine chooses.
  bool adaptive = false;            ///< Whether to list each route's equally good ports.
};

struct SwitchRoutes {
  /// The linear forwarding table: the output port for each LID up to the subnet's highest.
  std::vector<std::uint8_t> port_of_lid;

  /// For adaptive routing, else empty: each LID's index in `groups`. Any port of a group will do.
  /// Group 0 is empty, and stands for "no choice: follow `port_of_lid`".
  std::vector<std::uint16_t> group_of_lid;
  std::vector<PortList> groups;
};

struct Routes {
  std::vector<SwitchRoutes> switches;  ///< In the order of Subnet::switches.
  std::string warning;                 ///< Why another engine had to stand in, if one had to.
};

/// Routes every LID from every switch that can reach it.
Routes route(const Subnet& subnet, const Options& options);

/// A tree that joins a multicast group's members, each given by where it is attached: for each
/// switch, the ports that belong to the tree. A packet leaves by all but the one it came in by.
std::vector<PortList> multicast_tree(const Subnet& subnet, const Options& options,
                                     std::span<const SwitchPort> members);

/// Output ports, each of which may wait for credit from the next, and the last from the first.
/// Empty if traffic between end ports cannot deadlock.
std::vector<SwitchPort> find_credit_loop(const Subnet& subnet, const Routes& routes);

}  // namespace ibemu::fabric::routing
