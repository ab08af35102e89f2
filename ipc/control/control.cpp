#include "ipc/control/control.h"

#include <array>
#include <nlohmann/json.hpp>

#include "ipc/control/pass.h"
#include "os/no_cancellation.h"

namespace ibemu::ipc {
namespace {

os::FileDescriptor connect_to_daemon(const FabricDirectory& fabric) {
  const os::NoCancellation uncancellable;
  try {
    if (const std::optional<Pass> pass = Pass::find(fabric)) return pass->connect();
    return os::connect_to(fabric.socket());
  } catch (const std::system_error& failure) {
    const int number = failure.code().value();
    if (number == ENOENT || number == ECONNREFUSED) {
      throw os::Error(ENODEV,
                      "fabric '" + fabric.label() + "' is not running; start it with 'ibemu up'");
    }
    throw os::Error(number, "cannot reach fabric '" + fabric.label() + "': " + failure.what());
  }
}

}  // namespace

std::string line_of(const Json& message) {
  return message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string success_line(Json reply) {
  reply["ok"] = true;
  return line_of(reply);
}

std::string failure_line(const std::exception& failure) {
  const auto* system = dynamic_cast<const std::system_error*>(&failure);
  return line_of({{"ok", false},
                  {"error", failure.what()},
                  {"errno", system != nullptr ? system->code().value() : EINVAL}});
}

ControlClient::ControlClient(const FabricDirectory& fabric)
    : ControlClient(connect_to_daemon(fabric), fabric) {}

ControlClient::ControlClient(os::FileDescriptor socket, const FabricDirectory& fabric)
    : socket_(std::move(socket)), label_(fabric.label()) {}

Json ControlClient::call(std::string_view command) { return call(command, nullptr); }

Json ControlClient::call(std::string_view command, Json arguments, os::Descriptors* descriptors) {
  const os::NoCancellation uncancellable;
  arguments["version"] = kControlVersion;
  arguments["command"] = command;
  const std::string line = line_of(arguments);
  for (Bytes rest = bytes_of(line); !rest.empty();) {
    const ssize_t sent = os::send_with(fd(), rest, {}, 0);
    if (sent < 0) break;  // The daemon may have said why before it hung up.
    rest = rest.subspan(static_cast<std::size_t>(sent));
  }
  return receive(descriptors);
}

JsonValue ControlClient::exchange(const RequestEnvelope& request, os::Descriptors* descriptors) {
  Json reply = call(request.command(), Json::parse(request.line()), descriptors);
  reply["ok"] = true;
  return JsonValue(std::move(reply));
}

os::FileDescriptor ControlClient::fetch(std::string_view command, Json arguments) {
  os::Descriptors descriptors;
  call(command, std::move(arguments), &descriptors);
  if (descriptors.empty()) throw os::Error(EMFILE, "too many open files");
  return std::move(descriptors.front());
}

Json ControlClient::receive(os::Descriptors* descriptors) {
  os::Descriptors unwanted;
  std::string line;
  while (!line.ends_with('\n')) {
    std::array<std::uint8_t, 4096> buffer;
    const ssize_t size =
        os::receive_with(fd(), buffer, descriptors != nullptr ? *descriptors : unwanted, 0);
    if (size <= 0) {
      throw os::Error(ENODEV,
                      "fabric '" + label_ + "' has stopped; start it again with 'ibemu up'");
    }
    line.append(buffer.begin(), buffer.begin() + size);
  }
  Json reply = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!reply.is_object())
    throw os::Error(EPROTO, "fabric '" + label_ + "' does not answer in JSON");
  if (!reply.value("ok", false)) {
    throw os::Error(reply.value("errno", EPROTO),
                    reply.value("error", "the daemon gave no reason"));
  }
  reply.erase("ok");
  return reply;
}

void ControlClient::wait_for_hangup() const {
  os::Descriptors unwanted;
  std::array<std::uint8_t, 1> byte;
  while (os::receive_with(fd(), byte, unwanted, 0) > 0) continue;
}

Json introduction() {
  return {{"node", environment(kNodeVariable)},
          {"program", program_invocation_short_name},
          {"run", environment(kRunVariable)},
          {"check", is_switched_on(kCheckVariable)}};
}

std::string request_node_root(bool counters) {
  const os::NoCancellation uncancellable;
  const Json reply = ControlClient{FabricDirectory{}}.call(
      "sysfs", {{"node", environment(kNodeVariable)}, {"counters", counters}});
  return reply.at("directory");
}

os::FileDescriptor request_device_file(std::string_view name, bool nonblocking) {
  const os::NoCancellation uncancellable;
  Json arguments = introduction();
  arguments.update({{"file", name}, {"nonblocking", nonblocking}});
  return ControlClient{FabricDirectory{}}.fetch("open", std::move(arguments));
}

}  // namespace ibemu::ipc
