#include "ipc/control/control_client.h"

#include <sys/socket.h>

#include <array>
#include <optional>

#include "ipc/control/messages/lifetime.h"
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

ControlClient::ControlClient(const FabricDirectory& fabric)
    : ControlClient(connect_to_daemon(fabric), fabric) {}

ControlClient::ControlClient(os::FileDescriptor socket, const FabricDirectory& fabric)
    : socket_(std::move(socket)), label_(fabric.label()) {}

ReplyEnvelope ControlClient::exchange(const RequestEnvelope& request,
                                      os::Descriptors* descriptors) {
  const os::NoCancellation uncancellable;
  const std::string line = request.line();
  for (Bytes rest = bytes_of(line); !rest.empty();) {
    const ssize_t sent = os::send_with(fd(), rest, {}, 0);
    if (sent < 0) break;  // The daemon may have said why before it hung up.
    rest = rest.subspan(static_cast<std::size_t>(sent));
  }
  return receive(descriptors);
}

void ControlClient::wait_for_start() { receive(nullptr).as<DaemonStarted>(); }

void ControlClient::wait_for_hangup() const {
  os::Descriptors unwanted;
  std::array<std::uint8_t, 1> byte;
  while (os::receive_with(fd(), byte, unwanted, 0) > 0) continue;
}

void ControlClient::set_timeout(std::chrono::seconds timeout) const {
  const timeval limit{.tv_sec = timeout.count()};
  os::checked(setsockopt(fd(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit), "setsockopt");
}

os::FileDescriptor ControlClient::first_of(os::Descriptors descriptors) {
  // The kernel drops the descriptors for which this process has no room.
  if (descriptors.empty()) throw os::Error(EMFILE, "too many open files");
  return std::move(descriptors.front());
}

ReplyEnvelope ControlClient::receive(os::Descriptors* descriptors) {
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
  std::optional<ReplyEnvelope> reply = ReplyEnvelope::parse(line);
  if (!reply) throw os::Error(EPROTO, "fabric '" + label_ + "' does not answer in JSON");
  return std::move(*reply);
}

void ControlClient::throw_if_refusal(std::string_view command, const ReplyEnvelope& reply) const {
  try {
    reply.throw_if_refusal();
  } catch (const os::Error& refusal) {
    if (refusal.code().value() != ENOSYS) throw;
    throw other_release("it has no command '" + std::string{command} + "'");
  }
}

os::Error ControlClient::unreadable_reply(std::string_view command,
                                          const DecodeError& error) const {
  return other_release("its reply to '" + std::string{command} + "' " +
                       std::string{error.predicate()});
}

os::Error ControlClient::other_release(const std::string& symptom) const {
  return {EPROTONOSUPPORT, "fabric '" + label_ + "' is run by another release of ibemu (" +
                               symptom + "); restart it with 'ibemu down' and 'ibemu up'"};
}

}  // namespace ibemu::ipc
