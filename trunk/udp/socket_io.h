// Two ways to move many messages at a time through a UDP socket. With segmentation offload, each
// message is a *batch*: datagrams end to end, all of one size but the last.
#pragma once

#include <sys/socket.h>

#include <array>
#include <memory>

#include "trunk/udp/address.h"
#include "wire/bytes.h"

namespace ibemu::trunk {

inline constexpr std::size_t kMaxBatchSize = 65536;
/// The most messages that one call may be given to send.
inline constexpr std::size_t kMaxBatches = 32;

/// Room for the control message that gives a batch's datagram size.
struct alignas(cmsghdr) BatchControl : std::array<std::uint8_t, CMSG_SPACE(sizeof(int))> {};

/// A batch that has been received. It borrows its bytes.
struct Batch {
  UdpAddress source;
  Bytes bytes;
  std::size_t datagram_size;

  /// Finds the datagram size in `control`, which is the message's first control message, or null.
  static Batch received(const UdpAddress& source, Bytes bytes, const cmsghdr* control);
};

/// Sends and receives on a UDP socket that it does not own. No call waits for data or for room. It
/// has no lock, and belongs to the thread that made it.
class SocketIo {
 public:
  using OnBatch = std::function<void(const Batch&)>;

  virtual ~SocketIo() = default;

  /// Sends messages in order until one fails. Returns how many were sent, or -errno if the first
  /// one failed.
  virtual int send(std::span<mmsghdr> messages) = 0;
  /// Calls `on_batch` for a bounded number of received batches, whose bytes are valid only during
  /// the call. The callback may call send().
  virtual void receive(const OnBatch& on_batch) = 0;
  /// Returns a descriptor that is readable when there is something to receive.
  virtual int descriptor() const = 0;
};

/// Returns an implementation that uses sendmmsg() and recvmmsg(). The socket must outlive it.
std::unique_ptr<SocketIo> make_plain_io(int socket);
/// Returns an implementation that uses io_uring. The socket must outlive it. Throws
/// std::system_error if io_uring is forbidden, or is older than that of Linux 6.0.
std::unique_ptr<SocketIo> make_uring_io(int socket);

}  // namespace ibemu::trunk
