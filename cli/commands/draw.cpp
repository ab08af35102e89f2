#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/render/graph.h"
#include "cli/render/output.h"
#include "ipc/control/control.h"

namespace ibemu::cli {

int draw(const FabricChoice& fabric, const std::optional<RouteEnds>& ends) {
  ipc::ControlClient daemon{ipc::FabricDirectory{fabric.name}};
  ipc::Json route;
  if (ends) {
    route = daemon.call("route", {{"from", ends->first}, {"to", ends->second}});
    if (const ipc::Json& obstacle = route.at("obstacle"); !obstacle.is_null())
      complain("warning: the route does not arrive: " + obstacle.get<std::string>());
  }
  const ipc::Json ports = daemon.call("ports");
  warn_of_missing_sites(ports);
  fmt::print("{}", graph_of(daemon.call("wiring"), ports, route));
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
