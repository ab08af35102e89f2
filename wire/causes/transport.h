// The failures that an adapter finds in work requests, packets and the attributes of its objects.
#pragma once

#include "wire/causes/line.h"

namespace ibemu::causes {
#include "wire/causes/transport.def"
}  // namespace ibemu::causes
