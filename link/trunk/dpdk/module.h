// The DPDK back end is a module, so that a daemon needs DPDK's libraries only if it uses them.
#pragma once

#include "link/trunk/media.h"

namespace ibemu::link::trunk {

/// Loads the module for good, and opens the port.
std::unique_ptr<Medium> make_medium(const DpdkSettings& settings);

/// All that the module exports, under the name below. Only the first field can be relied on in a
/// module from another release, since C++ objects pass through the rest.
struct DpdkModule {
  const char* version;
  std::unique_ptr<Medium> (*open)(const DpdkSettings& settings);
};

extern "C" [[gnu::visibility("default")]] const DpdkModule ibemu_dpdk_module;

}  // namespace ibemu::link::trunk
