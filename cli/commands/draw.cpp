#include <cstdlib>

#include "cli/commands/commands.h"
#include "cli/render/graph.h"
#include "cli/terminal/output.h"
#include "ipc/control/control_client.h"
#include "ipc/control/messages/wiring.h"

namespace ibemu::cli {

int draw(const FabricChoice& fabric, const std::optional<RouteEnds>& ends) {
  ipc::ControlClient daemon{ipc::FabricDirectory{fabric.name}};
  std::optional<ipc::RouteReply> route;
  if (ends) {
    route = daemon.call(ipc::RouteRequest{.from = ends->first, .to = ends->second});
    if (route->obstacle) complain("warning: the route does not arrive: " + *route->obstacle);
  }
  const ipc::PortsReply ports = daemon.call(ipc::PortsRequest{});
  warn_of_missing_sites(ports.sites);
  print_text(render_graph(daemon.call(ipc::WiringRequest{}), ports, route));
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
