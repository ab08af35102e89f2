#pragma once

#include "provider/shim/devices.h"

namespace ibemu::shim {

extern const Device umad_device;
/// All that it does is to be open.
extern const Device issm_device;

}  // namespace ibemu::shim
