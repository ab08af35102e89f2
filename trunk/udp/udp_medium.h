#pragma once

#include <memory>

#include "trunk/base/medium.h"
#include "trunk/base/settings.h"
#include "trunk/udp/address.h"

namespace ibemu::trunk {

/// Returns a UDP medium. `find` resolves host names, and is called on other threads, which may
/// outlive the medium.
std::unique_ptr<Medium> make_medium(const UdpSettings& settings, const LookUp& find = look_up);

}  // namespace ibemu::trunk
