#pragma once

#include "trunk/base/watch_set.h"
#include "trunk/media.h"
#include "trunk/udp/socket_io.h"

namespace ibemu::trunk {

/// A bound socket that never fragments, with the best way to use it that the kernel allows.
/// It is not connected, so that what strangers send can be counted.
class UdpSocket {
 public:
  /// Throws std::system_error if the address cannot be bound.
  UdpSocket(const SocketAddress& local, const UdpSettings& settings, const WatchSet& watched);

  const SocketAddress& local() const { return local_; }
  SocketIo& io() { return *io_; }
  /// As in "io_uring".
  const std::string& io_name() const { return io_name_; }
  bool can_segment() const;
  /// How many datagrams of this size the socket is sure to hold.
  std::uint32_t window(std::size_t datagram_size) const;

 private:
  std::unique_ptr<SocketIo> choose_io(bool use_io_uring);

  SocketAddress local_;
  os::FileDescriptor socket_;
  std::string io_name_;
  std::unique_ptr<SocketIo> io_;
  WatchSet::Member watch_;
};

}  // namespace ibemu::trunk
