// Topologies and faults, drawn from a seed.
#pragma once

#include "fabric/faults/spec.h"
#include "tests/sim/random.h"

namespace ibemu::sim {

/// Returns a star, a ring or a fat tree, with random buffers, VLs, routing and pacing, and no
/// credit loop.
Topology random_topology(Random& random);

/// Returns a fault of any kind that acts on the fabric. It begins within a few milliseconds, or
/// some packets.
fabric::FaultSpec random_fault(const Topology& topology, Random& random);

}  // namespace ibemu::sim
