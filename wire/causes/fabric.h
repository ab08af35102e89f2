// The failures that the state of ports, cables and switches explains.
#pragma once

#include "wire/causes/line.h"

namespace ibemu::causes {
#include "wire/causes/fabric.def"
}  // namespace ibemu::causes
