#include "cli/view/pages.h"

#include <sys/socket.h>

#include <nlohmann/json.hpp>

#include "cli/view/assets.h"
#include "ipc/control/control.h"
#include "os/clock.h"

namespace ibemu::cli::web {
namespace {

using ipc::Json;

constexpr std::string_view kApi = "api/";
/// The page needs no more, so its token gives no more.
constexpr auto kCommands = std::to_array<std::string_view>(
    {"status", "wiring", "ports", "credits", "forwarding_table", "queue_pairs", "route", "timeline",
     "why", "fault_list", "fault_add", "fault_remove"});

/// Longer than a daemon waits for other sites.
constexpr std::chrono::seconds kPatience{8};

/// Each call has a connection of its own. So the page keeps no fabric alive, and finds the next
/// one of that name.
Json call(const ipc::FabricDirectory& fabric, std::string_view command, Json arguments) {
  ipc::ControlClient daemon{fabric};
  const timeval limit{.tv_sec = kPatience.count()};
  setsockopt(daemon.fd(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  const Instant start = os::now();
  try {
    return daemon.call(command, std::move(arguments));
  } catch (const os::Error&) {
    if (os::now() - start < kPatience) throw;
    throw os::Error(ETIMEDOUT, "fabric '" + fabric.label() + "' does not answer");
  }
}

Response pass_on(const ipc::FabricDirectory& fabric, std::string_view command,
                 const Request& request) {
  if (std::ranges::count(kCommands, command) == 0)
    return {Status::kNotFound, "The page has no such command.\n"};
  if (request.method != "POST") return {Status::kMethodNotAllowed, "A command needs POST.\n"};
  Json arguments = Json::parse(request.body, nullptr, /*allow_exceptions=*/false);
  if (!arguments.is_object()) return {Status::kBadRequest, "The body must be a JSON object.\n"};

  Response response{.type = "application/json"};
  try {
    response.body = ipc::success_line(call(fabric, command, std::move(arguments)));
  } catch (const std::exception& failure) {
    response.body = ipc::failure_line(failure);
  }
  return response;
}

const char* type_of(std::string_view file) {
  if (file.ends_with(".html")) return "text/html; charset=utf-8";
  if (file.ends_with(".css")) return "text/css; charset=utf-8";
  return file.ends_with(".svg") ? "image/svg+xml" : "text/javascript; charset=utf-8";
}

}  // namespace

Response answer(const ipc::FabricDirectory& fabric, std::string_view path, const Request& request) {
  if (path.starts_with(kApi)) return pass_on(fabric, path.substr(kApi.size()), request);
  const auto asset = std::ranges::find(assets(), path.empty() ? "index.html" : path, &Asset::name);
  if (asset == assets().end()) return {Status::kNotFound, "The page has no such file.\n"};
  if (request.method != "GET" && request.method != "HEAD")
    return {Status::kMethodNotAllowed, "A file needs GET.\n"};
  return {Status::kOk, std::string{asset->content}, type_of(asset->name)};
}

}  // namespace ibemu::cli::web
