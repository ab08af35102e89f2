#pragma once

#include "fabric/topology/topology.h"
#include "link/trunk/media.h"

namespace ibemu::switchd::sites {

/// Sites whose topologies differ in names, wiring or placement get different signatures, and so
/// refuse each other. It takes a pass over the whole topology.
std::string signature_of(const fabric::Topology& topology);

// Both are for the end with the index `side`.
link::trunk::Identity identity_of(const fabric::Topology& topology, const std::string& signature,
                                  const fabric::TrunkSpec& trunk, std::size_t side);
link::trunk::MediumSettings settings_of(const fabric::Topology& topology,
                                        const fabric::TrunkSpec& trunk, std::size_t side);

}  // namespace ibemu::switchd::sites
