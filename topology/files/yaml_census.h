#pragma once

#include <string>

#include "topology/files/draft.h"

namespace YAML {
struct Mark;
}

namespace ibemu {

LineNumber line_of(const YAML::Mark& mark);

/// Reads YAML without keeping any of it. Throws a LineError unless it is one document that would be
/// within the limits with its aliases written out, and a YAML::Exception if it is malformed.
///
/// An alias costs the library nothing, but our readers go through all that it stands for.
void take_census(const std::string& yaml);

}  // namespace ibemu
