// What this process says about itself in its requests.
#pragma once

#include <cerrno>
#include <string>

#include "ipc/control/environment.h"
#include "ipc/control/messages/library.h"

namespace ibemu::ipc {

/// Returns the node that the environment names. The daemon takes an empty name for its first node.
inline std::string own_node() { return std::string{environment(kNodeVariable)}; }

inline ProgramIdentity own_program() {
  return {.name = program_invocation_short_name,
          .runs = std::string{environment(kRunVariable)},
          .is_checked = is_switched_on(kCheckVariable)};
}

}  // namespace ibemu::ipc
