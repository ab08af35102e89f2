#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include "ipc/control/control_client.h"
#include "ipc/control/fabric_directory.h"
#include "tests/verbs/peer.h"

namespace ibemu::test {

/// Returns the process of the daemon that `ibemu run` has started for this test alone.
inline pid_t daemon_pid() {
  ucred daemon{};
  socklen_t size = sizeof daemon;
  must(getsockopt(ipc::ControlClient{ipc::FabricDirectory{}}.fd(), SOL_SOCKET, SO_PEERCRED, &daemon,
                  &size));
  return daemon.pid;
}

}  // namespace ibemu::test
