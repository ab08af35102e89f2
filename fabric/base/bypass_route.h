#pragma once

#include <vector>

#include "topology/topology.h"
#include "wire/flow.h"

namespace ibemu::fabric {

/// A forwarding decision that hosts may cache: the way on which the tables would pass every packet
/// of a flow to an adapter. It holds until Hosts::bypass_routes_ended().
struct BypassRoute {
  Flow flow;
  PortId arrival;
  Vl arrival_vl;
  std::vector<PortId> exits;  ///< Each port that sends them on a cable. None for a loopback.
};

/// Packets that have taken a shortcut.
struct Tally {
  std::uint64_t packets = 0;
  std::uint64_t bytes = 0;
};

/// How many packets a fabric had been given at some moment.
enum class Serial : std::uint64_t {};

}  // namespace ibemu::fabric
