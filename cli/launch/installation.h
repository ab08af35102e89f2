// The rest of ibemu, found from where this program is, so that the tree can be moved.
#pragma once

#include <string>

namespace ibemu::cli {

std::string daemon_path();

/// A path to libibemu.so that LD_PRELOAD can hold, which splits at spaces and colons.
std::string preload_path();

}  // namespace ibemu::cli
