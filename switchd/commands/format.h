#pragma once

#include <fmt/core.h>

#include "wire/types.h"

namespace ibemu::switchd::commands {

/// A GUID travels as text, since many JSON readers lose the low bits of a 64-bit number.
inline std::string hexadecimal(Guid guid) { return fmt::format("{:#018x}", guid.value); }

}  // namespace ibemu::switchd::commands
