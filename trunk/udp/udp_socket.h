#pragma once

#include "trunk/base/settings.h"
#include "trunk/base/watch_set.h"
#include "trunk/udp/socket_io.h"

namespace ibemu::trunk {

/// A bound UDP socket that never fragments, with io_uring or, failing that, plain socket calls. It
/// is not connected, so that datagrams from other senders can be counted. It belongs to the thread
/// that made it.
class UdpSocket {
 public:
  /// Binds the socket and adds it to `watched`, which must outlive it. Throws std::system_error if
  /// the address cannot be bound.
  UdpSocket(const UdpAddress& local, const UdpSettings& settings, const WatchSet& watched);

  const UdpAddress& local() const { return local_; }
  SocketIo& io() { return *io_; }
  /// Returns the kind of I/O in use for the status, such as "io_uring".
  const std::string& io_name() const { return io_name_; }
  /// Returns whether the kernel has UDP segmentation offload.
  bool can_segment() const;
  /// Returns how many datagrams of this size the receive buffer is sure to hold.
  std::uint32_t window(std::size_t datagram_size) const;

 private:
  std::unique_ptr<SocketIo> choose_io(bool use_io_uring);

  UdpAddress local_;
  os::FileDescriptor socket_;
  std::string io_name_;
  std::unique_ptr<SocketIo> io_;
  WatchSet::Member watch_;
};

}  // namespace ibemu::trunk
