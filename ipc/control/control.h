// The control protocol: a line of JSON each way. docs/control-protocol.md has the commands.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "ipc/control/fabric_directory.h"
#include "ipc/control/messages/envelope.h"
#include "os/error.h"
#include "os/unix_socket.h"

namespace ibemu::ipc {

using Json = nlohmann::json;

/// Bytes that are not UTF-8 are replaced.
std::string line_of(const Json& message);
/// The lines that answer a request.
std::string success_line(Json reply);
std::string failure_line(const std::exception& failure);

/// One connection to a daemon. A refusal is thrown as an Error; ENODEV means that there is no
/// daemon, or no longer. Calls block, and are not cancellation points.
class ControlClient {
 public:
  explicit ControlClient(const FabricDirectory& fabric);
  ControlClient(os::FileDescriptor socket, const FabricDirectory& fabric);

  template <ControlRequest Request>
  typename Request::Reply call(const Request& request, os::Descriptors* descriptors = nullptr) {
    const RequestEnvelope envelope{request};
    return ReplyEnvelope::from_json(exchange(envelope, descriptors)).as<typename Request::Reply>();
  }

  /// `arguments` is an object, or null. Descriptors in the reply go to `descriptors`.
  Json call(std::string_view command, Json arguments, os::Descriptors* descriptors = nullptr);
  Json call(std::string_view command);
  /// For a command whose answer is one descriptor.
  os::FileDescriptor fetch(std::string_view command, Json arguments);
  /// Takes the next reply. A daemon that has just been started sends one unasked.
  Json receive(os::Descriptors* descriptors = nullptr);

  void wait_for_hangup() const;
  int fd() const { return socket_.get(); }

 private:
  JsonValue exchange(const RequestEnvelope& request, os::Descriptors* descriptors);

  os::FileDescriptor socket_;
  std::string label_;
};

// For the node and fabric that the environment names, each on a connection of its own:

/// The arguments by which the daemon knows the node and the program.
Json introduction();
/// The directory that stands in for `/` in the node's RDMA paths, relative to the fabric's.
/// With `counters`, the daemon brings the port counters there up to date first.
std::string request_node_root(bool counters = false);
/// Opens a file of /dev/infiniband, such as "umad0". See ipc/devices/device_file.h.
os::FileDescriptor request_device_file(std::string_view name, bool nonblocking);

}  // namespace ibemu::ipc
