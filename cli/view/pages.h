#pragma once

#include "cli/view/server.h"
#include "ipc/control/fabric_directory.h"

namespace ibemu::cli::web {

/// GET gives a file of the page. POST to "api/COMMAND", with the arguments as a JSON object, gives
/// the daemon's reply, which may be a refusal.
Response answer(const ipc::FabricDirectory& fabric, std::string_view path, const Request& request);

}  // namespace ibemu::cli::web
