#pragma once

#include "fabric/mgmt/sweep/smp_queue.h"

namespace ibemu::fabric::sweep {

/// Queues the SMPs that fill in an empty `subnet`, breadth first from the manager's own port. The
/// subnet must outlive them.
void discover(SmpQueue& smps, Subnet& subnet);

/// Removes the ports and links that were found but whose SMPs went unanswered. Returns false if
/// even the manager's own port is unknown.
bool prune(Subnet& subnet);

/// Returns whether some link leads further than a directed route can reach.
bool has_unreachable_part(const Subnet& subnet);

}  // namespace ibemu::fabric::sweep
