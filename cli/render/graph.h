#pragma once

#include <optional>
#include <string>

#include "ipc/control/messages/wiring.h"

namespace ibemu::cli {

/// Returns the fabric in Graphviz's DOT language, with the route marked if there is one.
std::string render_graph(const ipc::WiringReply& wiring, const ipc::PortsReply& ports,
                         const std::optional<ipc::RouteReply>& route);

}  // namespace ibemu::cli
