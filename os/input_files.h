// The files that users write. Each reader throws an exception whose message is one line for them.
#pragma once

#include "fabric/faults/scenario.h"

namespace ibemu::os {

/// From a generator, such as "star:8", or a file.
Topology load_topology(const std::string& name);
/// With no path, one that has no faults.
fabric::Scenario load_scenario(const Topology& topology, const std::string& path);

}  // namespace ibemu::os
