#pragma once

#include "topology/topology.h"
#include "trunk/media.h"

namespace ibemu::switchd::sites {

/// Sites whose topologies differ in names, wiring or placement get different signatures, and so
/// refuse each other. It takes a pass over the whole topology.
std::string signature_of(const Topology& topology);

// These two describe the end of the trunk that has the index `side`.
trunk::Identity identity_of(const Topology& topology, const std::string& signature,
                            const TrunkSpec& trunk, std::size_t side);
trunk::MediumSettings settings_of(const Topology& topology, const TrunkSpec& trunk,
                                  std::size_t side);

}  // namespace ibemu::switchd::sites
