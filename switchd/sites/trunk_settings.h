#pragma once

#include "fabric/topology/topology.h"
#include "link/trunk/media.h"

namespace ibemu::switchd::sites {

// Both are for the end with the index `side`.

/// Sites whose topologies differ in names, wiring or placement get different identities, and so
/// refuse each other.
link::trunk::Identity identity_of(const fabric::Topology& topology, const fabric::TrunkSpec& trunk,
                                  std::size_t side);

link::trunk::MediumSettings settings_of(const fabric::Topology& topology,
                                        const fabric::TrunkSpec& trunk, std::size_t side);

}  // namespace ibemu::switchd::sites
