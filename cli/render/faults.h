#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "ipc/control/messages/faults.h"

namespace ibemu::cli {

/// Returns the text of `ibemu fault list`, in lines of at most `width` columns.
std::string render_faults(std::span<const ipc::FaultStatus> faults, std::size_t width);

}  // namespace ibemu::cli
