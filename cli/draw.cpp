#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/graph.h"
#include "cli/output.h"
#include "link/control.h"

namespace ibemu::cli {

int draw(const FabricChoice& fabric, const std::optional<RouteEnds>& ends) {
  link::ControlClient daemon{link::FabricDirectory{fabric.name}};
  link::Json route;
  if (ends) {
    route = daemon.call("route", {{"from", ends->first}, {"to", ends->second}});
    if (const link::Json& obstacle = route.at("obstacle"); !obstacle.is_null())
      complain("warning: the route does not arrive: " + obstacle.get<std::string>());
  }
  const link::Json ports = daemon.call("ports");
  warn_of_missing_sites(ports);
  fmt::print("{}", graph_of(daemon.call("wiring"), ports, route));
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
