#include "switchd/control/connection.h"

#include <sys/socket.h>

#include <array>

#include "os/clock.h"
#include "switchd/control/commands/commands.h"
#include "switchd/daemon.h"

namespace ibemu::switchd {
namespace {

constexpr unsigned kMaxGarbledLines = 100;

}  // namespace

Connection::Connection(EventLoop& loop, os::FileDescriptor socket, Quotas::Claim claim)
    : socket_(loop, std::move(socket), std::move(claim)) {
  socket_.watch().while_readable([this] { return receive(); });
}

Connection::~Connection() {
  if (process) process->hang_up();
}

pid_t Connection::pid() const { return os::peer_of(socket_.fd()).pid; }

bool Connection::receive() {
  while (input_.size() <= ipc::kMaxRequestSize) {
    std::array<char, 4096> buffer;
    const ssize_t size = recv(socket_.fd(), buffer.data(), buffer.size(), MSG_DONTWAIT);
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

void Connection::refuse(const std::exception& failure) {
  socket_.send(bytes_of(ipc::failure_line(failure)));
}

void Connection::abandon() {
  // This also fails whatever is still to be sent.
  shutdown(socket_.fd(), SHUT_RDWR);
  input_.clear();
  input_ended_ = true;
}

void Connection::serve(Daemon& daemon) {
  while (socket_.queued() == 0) {
    const std::size_t end = input_.find('\n');
    if (end == std::string::npos) return;
    if (is_waiting() && socket_.hung_up()) return abandon();
    if (!execute(daemon, std::string_view{input_}.substr(0, end))) return;
    input_.erase(0, end + 1);
    if (garbled_lines_ == kMaxGarbledLines) {
      refuse(
          os::Error{EPROTO, std::to_string(kMaxGarbledLines) + " lines in a row were no requests"});
      return abandon();
    }
  }
}

bool Connection::execute(Daemon& daemon, std::string_view line) {
  if (line.find_first_not_of(" \t\r") == std::string_view::npos) return true;
  const Instant now = os::now();
  const Instant since = std::exchange(waiting_since_, std::nullopt).value_or(now);
  try {
    ++garbled_lines_;
    Request request{daemon, *this, line, now - since};
    garbled_lines_ = 0;
    commands::dispatch(request);
    if (!request.is_answered()) waiting_since_ = since;
  } catch (const std::exception& failure) {
    refuse(failure);
  }
  return !is_waiting();
}

}  // namespace ibemu::switchd
