#pragma once

#include <deque>

#include "os/unix_socket.h"
#include "switchd/base/event_loop.h"
#include "switchd/base/quotas.h"

namespace ibemu::switchd {

/// Returns another descriptor for the same file, or none if the daemon has run out.
os::FileDescriptor copy_of(const os::FileDescriptor& fd);

/// A connected socket on which sending never blocks: what does not fit waits in a queue, which
/// the event loop empties. It calls nothing else, so the fabric's callbacks may send. It is used on
/// the daemon's one thread.
class Socket {
 public:
  Socket(EventLoop& loop, os::FileDescriptor socket, Quotas::Claim claim);

  /// Drops the message if the other end is gone, and hangs up on a process that has left too much
  /// unread. The descriptors go with the first byte.
  void send(Bytes message, os::Descriptors descriptors = {});
  /// Returns how many messages wait for room.
  std::size_t queued() const { return queue_.size(); }

  /// Returns whether the other end has closed, and not merely finished sending.
  bool hung_up() const;

  int fd() const { return socket_.get(); }
  Watch& watch() { return watch_; }

 private:
  struct Message {
    std::vector<std::uint8_t> bytes;
    os::Descriptors descriptors;
    std::size_t sent = 0;
  };
  void flush();
  void pop();
  void hang_up();

  Quotas::Claim claim_;
  os::FileDescriptor socket_;
  Watch watch_;
  std::deque<Message> queue_;
};

}  // namespace ibemu::switchd
