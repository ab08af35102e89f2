#pragma once

#include "fabric/faults/spec.h"

namespace ibemu::fabric {

/// Puts an option's value in its field of `spec`. Throws FaultError.
void read_fault_option(std::string_view option, std::string_view text, FaultSpec& spec);

}  // namespace ibemu::fabric
