#include <fmt/core.h>

#include "cli/child.h"
#include "cli/commands.h"
#include "cli/membership.h"
#include "cli/output.h"

namespace ibemu::cli {

int up(const FabricChoice& fabric, bool foreground) {
  const link::FabricDirectory directory{fabric.name};
  if (foreground) execute(daemon_command(directory, fabric.options));
  Membership{directory, start_daemon(directory, fabric.options), ""}.leave();
  fmt::print("Fabric '{}' is up.\n", printable(directory.label()));
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
