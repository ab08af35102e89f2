#pragma once

#include <string_view>

#include "topology/topology.h"

namespace ibemu {

/// Whether `text` is meant as `star:N`, `fat-tree:L,S,H` or `ring:N`, and so is not a file's name.
bool names_generator(std::string_view text);

/// Builds the topology that `text` names. Throws TopologyError.
Topology generate_topology(std::string_view text);

/// The index in Topology::nodes of the node with this name, description or GUID. If there is none,
/// or several, throws a TopologyError that says which names are valid.
std::size_t find_node(const Topology& topology, std::string_view text);

/// The index in SitePlan::sites. Throws a TopologyError that says which names are valid.
std::size_t find_site(const Topology& topology, std::string_view text);

/// The switch with this name, or all adapters of the node. Throws as find_node() does.
std::vector<DeviceId> find_devices(const Topology& topology, std::string_view text);

/// The port written NAME:NUMBER. The number may be left out where there is one cable to choose
/// from. Throws a TopologyError that says what is valid, also if the port has no cable.
PortId find_cabled_port(const Topology& topology, std::string_view text);

/// One such port, or without a number all ports of the switch or node.
std::vector<PortId> find_ports(const Topology& topology, std::string_view text);
std::vector<PortId> ports_of(const Topology& topology, const std::vector<DeviceId>& devices);

/// Null if the port has none.
const CableSpec* cable_at(const Topology& topology, PortId port);

/// Such as "node2:1".
std::string name_of(const Topology& topology, PortId port);

}  // namespace ibemu
