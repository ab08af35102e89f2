// The failures that the provider finds in calls of verbs and in the process.
#pragma once

#include "wire/causes/line.h"

namespace ibemu::causes {
#include "wire/causes/provider.def"
}  // namespace ibemu::causes
