// The client's end of the control protocol, which is a line of JSON each way. The requests and
// replies are in ipc/control/messages/, and docs/control-protocol.md describes them for users.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "ipc/control/fabric_directory.h"
#include "ipc/control/messages/envelope.h"
#include "os/error.h"
#include "os/unix_socket.h"

namespace ibemu::ipc {

/// One connection to a fabric's daemon. While it is open, it keeps a transient fabric running.
///
/// Calls block until the daemon answers, so the caller must not hold a lock of the data path. They
/// are not cancellation points. Only one thread at a time may use a client.
///
/// Every failure is an os::Error with a line for the user. A refusal has the daemon's errno. ENODEV
/// means that there is no daemon, or no longer. EPROTONOSUPPORT means that the daemon is of another
/// release, which lacks the command or a field of its reply.
class ControlClient {
 public:
  /// Connects through the process's Pass if it has one, and otherwise through the fabric's socket.
  explicit ControlClient(const FabricDirectory& fabric);
  /// Takes over a socket that is connected already.
  ControlClient(os::FileDescriptor socket, const FabricDirectory& fabric);

  /// Descriptors that come with the reply are added to `descriptors`, or closed if that is null.
  template <ControlRequest Request>
  typename Request::Reply call(const Request& request, os::Descriptors* descriptors = nullptr) try {
    const ReplyEnvelope reply = exchange(RequestEnvelope{request}, descriptors);
    throw_if_refusal(Request::kCommand, reply);
    return decode<typename Request::Reply>(reply.json());
  } catch (const DecodeError& error) {
    throw unreadable_reply(Request::kCommand, error);
  }

  /// Makes a request whose result is one descriptor, and returns that.
  template <ControlRequest Request>
  os::FileDescriptor fetch(const Request& request) {
    os::Descriptors descriptors;
    call(request, &descriptors);
    return first_of(std::move(descriptors));
  }

  /// Sends a request and returns the reply unread, even if it is a refusal.
  ReplyEnvelope exchange(const RequestEnvelope& request, os::Descriptors* descriptors = nullptr);

  /// Waits for the message that a daemon sends to the process that has started it. Throws the
  /// daemon's reason if it cannot start.
  void wait_for_start();
  /// Waits until the daemon has closed the connection.
  void wait_for_hangup() const;

  /// Makes later calls give up, with ENODEV, if the daemon is silent for so long. The connection is
  /// then of no more use, since the reply may still come.
  void set_timeout(std::chrono::seconds timeout) const;

  int fd() const { return socket_.get(); }

 private:
  static os::FileDescriptor first_of(os::Descriptors descriptors);

  ReplyEnvelope receive(os::Descriptors* descriptors);
  void throw_if_refusal(std::string_view command, const ReplyEnvelope& reply) const;
  os::Error unreadable_reply(std::string_view command, const DecodeError& error) const;
  os::Error other_release(const std::string& symptom) const;

  os::FileDescriptor socket_;
  std::string label_;
};

}  // namespace ibemu::ipc
