// Checks of the switches' tables, whichever manager has written them. They see only this site's
// switches.
#pragma once

#include <deque>

#include "fabric/data/device.h"

namespace ibemu::fabric {

/// Returns whether any switch has port groups for adaptive routing.
bool routes_adaptively(const std::deque<Device>& devices);
/// Returns whether the unicast routes have a cycle of dependencies, in which they can deadlock.
bool has_credit_loop(const std::deque<Device>& devices);

}  // namespace ibemu::fabric
