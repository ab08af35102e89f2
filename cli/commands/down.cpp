#include <cstdlib>

#include "cli/commands/commands.h"
#include "ipc/control/control_client.h"
#include "ipc/control/messages/lifetime.h"

namespace ibemu::cli {

int down(const FabricChoice& fabric) {
  ipc::ControlClient daemon{ipc::FabricDirectory{fabric.name}};
  daemon.call(ipc::DownRequest{});
  daemon.wait_for_hangup();
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
