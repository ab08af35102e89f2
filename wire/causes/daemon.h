// The failures that only the daemon can explain, since it knows every process and every drop.
#pragma once

#include "wire/causes/line.h"

namespace ibemu::causes {
#include "wire/causes/daemon.def"
}  // namespace ibemu::causes
