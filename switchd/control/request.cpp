#include "switchd/control/request.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "switchd/base/message.h"
#include "switchd/daemon.h"
#include "topology/load.h"

namespace ibemu::switchd {
namespace {

os::Error bad_argument(const char* name, std::string_view kind) {
  return {EINVAL, fmt::format("the request needs \"{}\", as {}", name, kind)};
}

}  // namespace

Request::Request(Daemon& daemon, Connection& connection, std::string_view line, Duration waited)
    : daemon_(daemon),
      connection_(&connection),
      body_(std::make_unique<ipc::Json>(parse_message(line))),
      waited_(waited) {
  if (!body_->is_object()) throw os::Error(EBADMSG, "a request is a JSON object on one line");
  if (const std::uint64_t version = number("version"); version != ipc::kControlVersion) {
    throw os::Error(EPROTONOSUPPORT,
                    fmt::format("the daemon speaks version {} of the control protocol, not {}; "
                                "restart the fabric with the same ibemu as its clients",
                                ipc::kControlVersion, version));
  }
}

Request::Request(Daemon& daemon, const ipc::Json& body)
    : daemon_(daemon), body_(std::make_unique<ipc::Json>(body)) {}

Request::~Request() = default;

ipc::Json Request::take_reply() { return reply_ ? std::move(*reply_) : ipc::Json::object(); }

bool Request::has(const char* name) const { return body_->contains(name); }

std::string Request::text(const char* name) const {
  const auto found = body_->find(name);
  if (found == body_->end() || !found->is_string()) throw bad_argument(name, "a string");
  return *found;
}

std::vector<std::string> Request::texts(const char* name) const {
  if (!has(name)) return {};
  const ipc::Json& list = body_->at(name);
  if (!list.is_array() || !std::ranges::all_of(list, &ipc::Json::is_string)) {
    throw bad_argument(name, "a list of strings");
  }
  return list;
}

std::map<std::string, std::string, std::less<>> Request::settings(const char* name) const {
  if (!has(name)) return {};
  const ipc::Json& object = body_->at(name);
  if (!object.is_object()) throw bad_argument(name, "an object");
  std::map<std::string, std::string, std::less<>> settings;
  for (const auto& [key, value] : object.items()) {
    const auto is_plain = [](const ipc::Json& item) {
      return item.is_string() || item.is_number();
    };
    // To iterate over a plain value is to visit just that.
    if (value.is_object() || value.is_null() || !std::ranges::all_of(value, is_plain)) {
      throw bad_argument(key.c_str(), "a string, a number or a list of those");
    }
    std::string& text = settings[key];
    for (const ipc::Json& item : value)
      text +=
          (text.empty() ? "" : ",") + (item.is_string() ? item.get<std::string>() : item.dump());
  }
  return settings;
}

std::uint64_t Request::number(const char* name, std::uint64_t most) const {
  const auto found = body_->find(name);
  if (found == body_->end() || !found->is_number_unsigned()) {
    throw bad_argument(name, "a whole number");
  }
  if (found->get<std::uint64_t>() > most) throw bad_argument(name, fmt::format("at most {}", most));
  return *found;
}

bool Request::flag(const char* name) const {
  const auto found = body_->find(name);
  if (found == body_->end()) return false;
  if (!found->is_boolean()) throw bad_argument(name, "true or false");
  return *found;
}

std::size_t Request::node() const {
  const Topology& topology = daemon_.fabric().topology();
  const std::string name = text_or_empty("node");
  if (!name.empty() || topology.nodes.empty()) return local(find_node(topology, name));
  for (std::size_t index = 0; index < topology.nodes.size(); ++index) {
    if (daemon_.fabric().is_local(topology.nodes[index].adapters.front())) return index;
  }
  throw os::Error(ENXIO, "this site has no node");
}

Program Request::program() const {
  constexpr std::size_t kLongestName = 64;
  constexpr std::size_t kLongestRuns = 1024;
  const std::string runs = text_or_empty("run");
  return {.pid = connection().pid(),
          .name = text_or_empty("program").substr(0, kLongestName),
          .runs = runs.substr(runs.size() - std::min(runs.size(), kLongestRuns)),
          .is_checked = flag("check")};
}

Quotas::Claim Request::claim(std::size_t descriptors) const {
  return daemon_.quotas().claim(connection().pid(), descriptors);
}

std::size_t Request::local(std::size_t node) const {
  const Topology& topology = daemon_.fabric().topology();
  require_local(daemon_.fabric(), topology.nodes[node].adapters.front());
  return node;
}

void require_local(const fabric::Fabric& fabric, DeviceId device) {
  if (fabric.is_local(device)) return;
  throw os::Error(EREMOTE,
                  fmt::format("{} is at site {}; use the fabric of that site's daemon",
                              fabric.topology().devices[device].name, fabric.site_of(device)));
}

void Request::reply() { reply(ipc::Json::object()); }

void Request::reply_with(os::FileDescriptor descriptor) {
  os::Descriptors descriptors;
  descriptors.push_back(std::move(descriptor));
  reply(ipc::Json::object(), std::move(descriptors));
}

void Request::reply(ipc::Json body, os::Descriptors descriptors) {
  if (has_connection()) {
    connection_->socket().send(bytes_of(ipc::success_line(std::move(body))),
                               std::move(descriptors));
  } else {
    reply_ = std::make_unique<ipc::Json>(std::move(body));
  }
  answered_ = true;
}

}  // namespace ibemu::switchd
