// The file that holds a fabric's key, as 64 hexadecimal digits. Each function throws a
// std::system_error that names the cause, and never quotes what the file holds.
#pragma once

#include <string>

#include "trunk/base/key.h"

namespace ibemu::trunk {

/// Returns ~/.config/ibemu/trunk.key, which outlasts a reboot, or a file in the runtime directory
/// if the user has no usable home. It creates the folders, but not the file.
std::string default_key_file();

/// Makes the file, with a random key and mode 0600, unless it exists. Of several processes that do
/// so at once, one succeeds and all then read its key. Returns whether this one made it.
bool create_key_file(const std::string& path);

/// Reads the key. It refuses a file that other users can read or write.
Key read_key_file(const std::string& path);

}  // namespace ibemu::trunk
