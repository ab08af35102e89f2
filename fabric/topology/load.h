#pragma once

#include <string_view>

#include "fabric/topology/topology.h"

namespace ibemu::fabric {

/// Whether `text` is meant as `star:N`, `fat-tree:L,S,H` or `ring:N`, and so is not a file's name.
bool names_generator(std::string_view text);

/// Builds the topology that `text` names. Throws TopologyError.
Topology generate_topology(std::string_view text);

/// The index in Topology::nodes of the node with this name, description or GUID. If there is none,
/// or several, throws a TopologyError that says which names are valid.
std::size_t find_node(const Topology& topology, std::string_view text);

/// Such as "node2:1".
std::string name_of(const Topology& topology, PortId port);

}  // namespace ibemu::fabric
