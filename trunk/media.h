// Opens any of the media that a trunk can run on.
#pragma once

#include <memory>
#include <variant>

#include "trunk/base/settings.h"

namespace ibemu::trunk {

class Medium;

using MediumSettings = std::variant<SharedMemorySettings, UdpSettings, DpdkSettings>;

/// Opens a medium, and does not wait for the peer. Throws a std::exception that says what is wrong.
std::unique_ptr<Medium> open_medium(const MediumSettings& settings);

}  // namespace ibemu::trunk
