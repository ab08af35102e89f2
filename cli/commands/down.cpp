#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "ipc/control/control.h"

namespace ibemu::cli {

int down(const FabricChoice& fabric) {
  ipc::ControlClient control{ipc::FabricDirectory{fabric.name}};
  control.call("down");
  control.wait_for_hangup();
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
