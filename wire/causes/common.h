// The lines that adapters and the daemon share.
#pragma once

#include "wire/causes/line.h"

namespace ibemu::causes {
#include "wire/causes/common.def"
}  // namespace ibemu::causes

namespace ibemu::causes {

/// Returns a whole failure as the cause of a later one: "WHAT: CAUSE", or only what the program saw
/// if the cause is not known.
inline Cause summary_of(const Cause& what, const Cause& cause) {
  return cause.empty() ? what : kSummary(what, cause);
}

}  // namespace ibemu::causes
