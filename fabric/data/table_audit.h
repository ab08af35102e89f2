// What the switches' tables amount to, whichever manager has written them.
#pragma once

#include <deque>

#include "fabric/data/device.h"

namespace ibemu::fabric {

/// Both look at this site's switches only.
bool routes_adaptively(const std::deque<Device>& devices);
bool has_credit_loop(const std::deque<Device>& devices);

}  // namespace ibemu::fabric
