#pragma once

#include <string_view>

#include "cli/view/server.h"
#include "ipc/control/fabric_directory.h"

namespace ibemu::cli::web {

/// Answers a request that AccessControl has allowed. GET gives a file of the page. POST to
/// "api/COMMAND", with the arguments as a JSON object, gives the daemon's reply unread, which may
/// be a refusal. That blocks until the daemon answers, or for a few seconds at most.
Response answer(const ipc::FabricDirectory& fabric, std::string_view path, const Request& request);

}  // namespace ibemu::cli::web
