#pragma once

#include <deque>

#include "link/unix_socket.h"
#include "switchd/event_loop.h"
#include "switchd/quotas.h"

namespace ibemu::switchd {

/// Another descriptor for the same file, or none if the daemon has run out.
link::FileDescriptor copy_of(const link::FileDescriptor& fd);

/// A connected socket on which sending never blocks: what does not fit waits in a queue.
class Socket {
 public:
  Socket(EventLoop& loop, link::FileDescriptor socket, Quotas::Claim claim);

  /// Drops the message if the other end is gone, and hangs up on a process that has left too much
  /// unread. The descriptors go with the first byte.
  void send(Bytes message, link::Descriptors descriptors = {});
  /// How many messages wait for room.
  std::size_t queued() const { return queue_.size(); }

  /// Whether the other end has closed, and not merely finished sending.
  bool hung_up() const;

  int fd() const { return socket_.get(); }
  Watch& watch() { return watch_; }

 private:
  struct Message {
    std::vector<std::uint8_t> bytes;
    link::Descriptors descriptors;
    std::size_t sent = 0;
  };
  void flush();
  void pop();
  void hang_up();

  Quotas::Claim claim_;
  link::FileDescriptor socket_;
  Watch watch_;
  std::deque<Message> queue_;
};

}  // namespace ibemu::switchd
