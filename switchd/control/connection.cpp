#include "switchd/control/connection.h"

#include <sys/socket.h>

#include <array>

#include "os/clock.h"

namespace ibemu::switchd {
namespace {

constexpr unsigned kMaxGarbledLines = 100;

}  // namespace

Connection::Connection(EventLoop& loop, Quotas& quotas, os::FileDescriptor socket,
                       Quotas::Claim claim)
    : quotas_(quotas), client_{{loop, std::move(socket), std::move(claim)}} {
  client_.socket.watch().while_readable([this] { return receive(); });
}

Connection::~Connection() {
  if (client_.process) client_.process->hang_up();
}

bool Connection::receive() {
  while (input_.size() <= ipc::kMaxRequestSize) {
    std::array<char, 4096> buffer;
    const ssize_t size = recv(client_.socket.fd(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return true;
    if (size <= 0) {
      // The last request needs no newline.
      if (!input_.empty()) input_ += '\n';
      input_ended_ = true;
      return false;
    }
    input_.append(buffer.data(), static_cast<std::size_t>(size));
  }
  refuse(os::Error{EMSGSIZE, "more than 64 KiB of requests await an answer"});
  abandon();
  return false;
}

void Connection::send(const ipc::ReplyEnvelope& reply, os::Descriptors descriptors) {
  client_.socket.send(bytes_of(reply.line()), std::move(descriptors));
}

void Connection::abandon() {
  // This also fails whatever is still to be sent.
  shutdown(client_.socket.fd(), SHUT_RDWR);
  input_.clear();
  input_ended_ = true;
}

void Connection::serve(const CommandTable& commands) {
  while (client_.socket.queued() == 0) {
    const std::size_t end = input_.find('\n');
    if (end == std::string::npos) return;
    if (is_waiting() && client_.socket.hung_up()) return abandon();
    if (!execute(commands, std::string_view{input_}.substr(0, end))) return;
    input_.erase(0, end + 1);
    if (garbled_lines_ == kMaxGarbledLines) {
      refuse(
          os::Error{EPROTO, std::to_string(kMaxGarbledLines) + " lines in a row were no requests"});
      return abandon();
    }
  }
}

bool Connection::execute(const CommandTable& commands, std::string_view line) {
  if (line.find_first_not_of(" \t\r") == std::string_view::npos) return true;
  const Instant now = os::now();
  const Instant since = std::exchange(waiting_since_, std::nullopt).value_or(now);
  try {
    ++garbled_lines_;
    const auto request = ipc::RequestEnvelope::parse(line);
    garbled_lines_ = 0;
    Call call{client_, quotas_, now - since};
    if (const auto reply = commands.run(request, call)) {
      send(*reply, call.take_descriptors());
    } else {
      waiting_since_ = since;
    }
  } catch (const std::exception& failure) {
    refuse(failure);
  }
  return !is_waiting();
}

}  // namespace ibemu::switchd
