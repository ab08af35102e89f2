#include "cli/view/pages.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>

#include "cli/view/assets.h"
#include "ipc/control/control_client.h"
#include "os/clock.h"

namespace ibemu::cli::web {
namespace {

constexpr std::string_view kApi = "api/";
/// The page needs no more, so its token gives no more.
constexpr auto kCommands = std::to_array<std::string_view>(
    {"status", "wiring", "ports", "credits", "forwarding_table", "queue_pairs", "route", "timeline",
     "why", "fault_list", "fault_add", "fault_remove"});

/// This is longer than a daemon waits for other sites.
constexpr std::chrono::seconds kReplyTimeout{8};

/// Each call has a connection of its own. So the page keeps no fabric alive, and finds the next
/// one of that name. A failure to get a reply is returned as a refusal.
ipc::ReplyEnvelope call(const ipc::FabricDirectory& fabric, const ipc::RequestEnvelope& request) {
  const Instant start = os::now();
  try {
    ipc::ControlClient daemon{fabric};
    daemon.set_timeout(kReplyTimeout);
    return daemon.exchange(request);
  } catch (const std::exception& failure) {
    if (os::now() - start < kReplyTimeout) return ipc::ReplyEnvelope::refusal(failure);
    return ipc::ReplyEnvelope::refusal(
        os::Error(ETIMEDOUT, "fabric '" + fabric.label() + "' does not answer"));
  }
}

Response pass_on(const ipc::FabricDirectory& fabric, std::string_view command,
                 const Request& request) {
  if (std::ranges::count(kCommands, command) == 0)
    return {Status::kNotFound, "The page has no such command.\n"};
  if (request.method != "POST") return {Status::kMethodNotAllowed, "A command needs POST.\n"};
  std::optional<ipc::JsonValue> arguments = ipc::JsonValue::parse_object(request.body);
  if (!arguments) return {Status::kBadRequest, "The body must be a JSON object.\n"};
  return {Status::kOk, call(fabric, {command, std::move(*arguments)}).line(), "application/json"};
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
