#pragma once

#include "fabric/faults/spec.h"

namespace ibemu::fabric {

/// Parses an option's value into its field of `spec`. Throws FaultError, or a TopologyError for a
/// width or a speed. The caller handles `count-at`, which needs the topology.
void read_fault_option(std::string_view option, std::string_view text, FaultSpec& spec);

}  // namespace ibemu::fabric
