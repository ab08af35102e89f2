#pragma once

#include <string>

#include "topology/files/draft.h"

namespace YAML {
struct Mark;
}

namespace ibemu {

LineNumber line_of(const YAML::Mark& mark);

/// Checks the size of YAML without building it in memory. Throws a LineError unless it is one
/// document that would be within the limits with its aliases expanded, and a YAML::Exception if it
/// is malformed.
///
/// An alias costs the library nothing, but ibemu's readers visit all that it stands for, so a short
/// file could otherwise keep them busy without bound.
void check_yaml_size(const std::string& yaml);

}  // namespace ibemu
