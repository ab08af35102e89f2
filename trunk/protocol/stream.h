// Messages that arrive once and in order, over datagrams that may be lost.
//
// The receiver takes only the bytes that it expects next. Datagrams are never taken out of order,
// so a peer that has passed a datagram without passing its bytes has missed some, and the sender
// goes back. No timer decides that, so nothing is sent twice to a peer that is merely slow.
#pragma once

#include <string>

#include "trunk/base/listener.h"
#include "trunk/protocol/datagram.h"

namespace ibemu::trunk {

inline constexpr std::size_t kMaxMessageSize = std::size_t{8} << 20;
/// The most bytes of messages that may be waiting to be acknowledged.
inline constexpr std::size_t kMaxMessageBacklog = 4 * kMaxMessageSize;

class StreamSender {
 public:
  /// Returns false if the message is too long, or the backlog would be.
  [[nodiscard]] bool push(std::string_view message);

  bool has_unsent() const { return next_ != end(); }
  bool has_unacknowledged() const { return acknowledged_ != end(); }

  /// Writes an offset and the next bytes into `room`, which is part of the datagram numbered
  /// `sequence`. Returns what it filled.
  Bytes write(MutableBytes room, Serial sequence);

  /// Whether an honest peer could be at this offset.
  bool is_possible(Serial offset) const {
    return offset - acknowledged_ >= 0 && end() - offset >= 0;
  }
  void acknowledge(Progress peer);

 private:
  Serial end() const { return start_ + bytes_.size(); }

  std::string bytes_;
  Serial start_;  ///< The offset of bytes_[0].
  Serial acknowledged_;
  Serial next_;
  /// Where the peer should be after the last datagram that held bytes of the stream.
  Progress latest_;
  /// An earlier value of latest_, which stands still until the peer passes it.
  std::optional<Progress> checkpoint_;
};

class StreamReceiver {
 public:
  /// Takes the bytes of a chunk, and delivers the messages that they complete.
  /// Returns false if they break the protocol.
  [[nodiscard]] bool read(Bytes chunk, Listener& listener);

  Serial expected() const { return expected_; }

 private:
  std::string partial_;
  Serial expected_;
};

}  // namespace ibemu::trunk
