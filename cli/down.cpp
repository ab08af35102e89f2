#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "link/control.h"

namespace ibemu::cli {

int down(const FabricChoice& fabric) {
  link::ControlClient control{link::FabricDirectory{fabric.name}};
  control.call("down");
  control.wait_for_hangup();
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
