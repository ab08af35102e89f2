#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "ipc/control/control_client.h"

namespace ibemu::ipc {

using Json = nlohmann::json;

/// Speaks the control protocol as bare JSON, as a user's script would, to the fabric that the
/// environment names. A refusal is thrown as an os::Error.
class RawClient {
 public:
  /// `arguments` is an object, or null.
  Json call(std::string_view command, Json arguments = {}) {
    const ReplyEnvelope reply = client_.exchange({command, JsonValue(std::move(arguments))});
    reply.throw_if_refusal();
    Json fields = Json::parse(reply.line());
    fields.erase("ok");
    return fields;
  }

 private:
  ControlClient client_{FabricDirectory{}};
};

}  // namespace ibemu::ipc
