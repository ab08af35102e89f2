#pragma once

#include <fmt/core.h>

#include "wire/port.h"
#include "wire/time.h"

namespace ibemu::switchd::commands {

/// A GUID travels as text, since many JSON readers lose the low bits of a 64-bit number.
inline std::string hexadecimal(Guid guid) { return fmt::format("{:#018x}", guid.value); }

inline std::string width_text(LinkWidth width) { return fmt::format("{}x", lane_count(width)); }

inline double in_seconds(Duration duration) {
  return std::chrono::duration<double>{duration}.count();
}

}  // namespace ibemu::switchd::commands
