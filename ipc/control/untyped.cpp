// The control protocol as bare JSON.
#include <nlohmann/json.hpp>

#include "ipc/control/control.h"

namespace ibemu::ipc {

std::string line_of(const Json& message) { return JsonValue(message).text(); }

std::string success_line(Json reply) {
  reply["ok"] = true;
  return line_of(reply);
}

std::string failure_line(const std::exception& failure) {
  return ReplyEnvelope::refusal(failure).line();
}

Json ControlClient::call(std::string_view command) { return call(command, nullptr); }

Json ControlClient::call(std::string_view command, Json arguments, os::Descriptors* descriptors) {
  const ReplyEnvelope reply = exchange({command, JsonValue(std::move(arguments))}, descriptors);
  reply.throw_if_refusal();
  Json fields = Json::parse(reply.line());
  fields.erase("ok");
  return fields;
}

os::FileDescriptor ControlClient::fetch(std::string_view command, Json arguments) {
  os::Descriptors descriptors;
  call(command, std::move(arguments), &descriptors);
  return first_of(std::move(descriptors));
}

}  // namespace ibemu::ipc
