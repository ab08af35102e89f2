#pragma once

#include "fabric/mgmt/sm/smp_queue.h"

namespace ibemu::fabric::sm {

/// Queues the SMPs that fill an empty `subnet` in, breadth first from the manager's own port.
void discover(SmpQueue& smps, Subnet& subnet);

/// Takes out what was found but did not answer every question. Returns false if nothing is left.
bool prune(Subnet& subnet);

/// Whether some port with a link is further away than a directed route can reach.
bool has_unreachable_part(const Subnet& subnet);

}  // namespace ibemu::fabric::sm
