// Two ways to move batches of messages through a UDP socket. With segmentation offload, a message
// is a train: datagrams end to end, all of one size but the last.
#pragma once

#include <sys/socket.h>

#include <array>
#include <memory>

#include "trunk/udp/address.h"
#include "wire/bytes.h"

namespace ibemu::trunk {

inline constexpr std::size_t kMaxTrainSize = 65536;
/// The most messages that one call may be given to send.
inline constexpr std::size_t kMaxTrains = 32;

/// Room for the control message that gives a train's datagram size.
struct alignas(cmsghdr) TrainControl : std::array<std::uint8_t, CMSG_SPACE(sizeof(int))> {};

struct Train {
  SocketAddress source;
  Bytes bytes;
  std::size_t datagram_size;

  /// `control` is the message's first control message, or null.
  static Train received(const SocketAddress& source, Bytes bytes, const cmsghdr* control);
};

class SocketIo {
 public:
  using OnTrain = std::function<void(const Train&)>;

  virtual ~SocketIo() = default;

  /// Sends messages in order until one fails. Returns how many went, or the first one's -errno.
  virtual int send(std::span<mmsghdr> messages) = 0;
  /// Passes on a bounded number of trains. The callback may send.
  virtual void receive(const OnTrain& on_train) = 0;
  /// Readable when there is something to receive.
  virtual int descriptor() const = 0;
};

/// By sendmmsg and recvmmsg. The socket must outlive the result, here and below.
std::unique_ptr<SocketIo> make_plain_io(int socket);
/// Throws std::system_error where io_uring is forbidden, or is older than Linux 6.0's.
std::unique_ptr<SocketIo> make_uring_io(int socket);

}  // namespace ibemu::trunk
