#pragma once

#include <string_view>

#include "topology/topology.h"

namespace ibemu {

/// Reads ibemu's YAML, ibnetdiscover's output or an ibsim net file, whichever `text` is.
/// Throws a TopologyError of the form "FILE:LINE: cause".
///
/// Callers need read no more than one byte past kMaxTopologyFileBytes.
Topology parse_topology(std::string_view text, std::string_view file_name);

}  // namespace ibemu
