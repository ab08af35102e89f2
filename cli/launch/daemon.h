// Starting a daemon. In each function, `options` are arguments for ibemu-switchd.
#pragma once

#include <string>
#include <vector>

#include "ipc/control/control_client.h"
#include "ipc/control/fabric_directory.h"

namespace ibemu::cli {

/// Replaces this process with the daemon.
[[noreturn]] void become_daemon(const ipc::FabricDirectory& directory,
                                std::vector<std::string> options);

/// Starts a daemon in the background, and returns its first connection. Throws the daemon's own
/// error if it does not start, with EADDRINUSE if the fabric has one already.
ipc::ControlClient start_daemon(const ipc::FabricDirectory& directory,
                                std::vector<std::string> options);

/// Makes the directory for a fabric that has no name. Its daemon removes the directory when it
/// ends. The destructor does so instead if the daemon has never started, or has been killed. It
/// calls only the file system, from the command's main thread.
class PrivateFabric {
 public:
  PrivateFabric() = default;
  PrivateFabric(const PrivateFabric&) = delete;
  ~PrivateFabric();

  const ipc::FabricDirectory& directory() const { return directory_; }

 private:
  ipc::FabricDirectory directory_ = ipc::FabricDirectory::create_unique();
};

}  // namespace ibemu::cli
