#pragma once

#include <optional>
#include <string>

#include "cli/doctor/finding.h"

namespace ibemu::cli {

/// Says so if the command would run, but silently ignore LD_PRELOAD. It reads only headers.
std::optional<Finding> why_nothing_is_preloaded(const std::string& command);

}  // namespace ibemu::cli
