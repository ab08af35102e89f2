// The DPDK back end is a module, so that a daemon needs DPDK's libraries only if it uses them.
#pragma once

#include "trunk/media.h"

namespace ibemu::trunk {

/// All that the module exports, under the name below. Only the first field can be relied on in a
/// module from another release, since C++ objects pass through the rest.
struct DpdkModule {
  const char* version;
  std::unique_ptr<Medium> (*open)(const DpdkSettings& settings);
};

extern "C" [[gnu::visibility("default")]] const DpdkModule ibemu_dpdk_module;

/// Loads the module for good: the installed one, unless `file` names another.
const DpdkModule& load_dpdk_module(const std::string& file = {});

std::unique_ptr<Medium> make_medium(const DpdkSettings& settings);

}  // namespace ibemu::trunk
