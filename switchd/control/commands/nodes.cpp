#include "switchd/control/commands/nodes.h"

#include <fmt/core.h>

#include "os/error.h"
#include "topology/load.h"

namespace ibemu::switchd::commands {

void require_local(const fabric::Fabric& fabric, DeviceId device) {
  if (fabric.is_local(device)) return;
  throw os::Error(EREMOTE,
                  fmt::format("{} is at site {}; use the fabric of that site's daemon",
                              fabric.topology().devices[device].name, fabric.site_of(device)));
}

std::size_t find_local_node(const fabric::Fabric& fabric, std::string_view name) {
  const std::vector<NodeSpec>& nodes = fabric.topology().nodes;
  if (!name.empty() || nodes.empty()) {
    const std::size_t index = find_node(fabric.topology(), name);
    require_local(fabric, nodes[index].adapters.front());
    return index;
  }
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (fabric.is_local(nodes[index].adapters.front())) return index;
  }
  throw os::Error(ENXIO, "this site has no node");
}

}  // namespace ibemu::switchd::commands
