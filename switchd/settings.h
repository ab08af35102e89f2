#pragma once

#include <sys/types.h>
#include <optional>
#include <string>
#include <vector>

#include "fabric/faults/scenario.h"
#include "os/file_descriptor.h"
#include "switchd/bypass/bypasses.h"

namespace ibemu::switchd {

/// What the daemon's command line has chosen.
struct Settings {
  std::string topology = "star:8";  ///< This is a generator or a path, as the user wrote it.
  bool subnet_manager = true;
  BypassSettings bypass;
  bool transient = false;  ///< A transient fabric ends with its last user.
  std::optional<std::uint64_t> seed;
  std::string failures_file;
  std::vector<uid_t> guests;  ///< These other users may use the fabric.
};

/// What has been read or opened for the daemon before it starts.
struct Inputs {
  Topology topology;
  std::optional<std::size_t> site;  ///< If this is set, the daemon runs only that site.
  fabric::Scenario scenario;
  os::FileDescriptor capture;  ///< If this is a descriptor, all packets are written to it.
};

}  // namespace ibemu::switchd
