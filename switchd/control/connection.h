#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "switchd/base/socket.h"
#include "wire/time.h"

namespace ibemu::switchd {

class Daemon;
class Process;
namespace sites {
struct Query;
}

/// One client of the control socket. Its requests are answered in order, each only once the last
/// reply has been sent, so a client that does not read costs a bounded amount of memory.
class Connection {
 public:
  Connection(EventLoop& loop, os::FileDescriptor socket, Quotas::Claim claim);
  ~Connection();

  /// Carries out the requests that have come.
  void serve(Daemon& daemon);
  bool is_over() const { return input_ended_ && input_.empty() && socket_.queued() == 0; }
  /// Whether serve() has more to do without further input.
  bool is_waiting() const { return waiting_since_.has_value(); }

  Socket& socket() { return socket_; }
  /// The client's, or 0 if it is in a PID namespace that the daemon cannot see.
  pid_t pid() const;

  /// The adapter that the client has attached to, if any. It is let go with the connection.
  std::shared_ptr<Process> process;
  /// What the current request has asked the other sites.
  std::shared_ptr<const sites::Query> poll;

 private:
  bool receive();
  void refuse(const std::exception& failure);
  void abandon();
  /// Returns false if the request has to wait.
  bool execute(Daemon& daemon, std::string_view line);

  Socket socket_;
  std::string input_;
  bool input_ended_ = false;
  Deadline waiting_since_;
  unsigned garbled_lines_ = 0;  ///< Since the last request.
};

}  // namespace ibemu::switchd
