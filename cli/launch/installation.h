// Finds ibemu's other files relative to this program, so that an installation can be moved. Each
// function throws if its file is missing.
#pragma once

#include <string>

namespace ibemu::cli {

std::string daemon_path();

/// Returns a path to libibemu.so that LD_PRELOAD can hold. The loader splits that variable at
/// spaces and colons, so if the real path has any, this makes a link in the runtime directory.
std::string preload_path();

}  // namespace ibemu::cli
