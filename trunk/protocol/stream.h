// Messages that arrive once and in order, over datagrams that may be lost.
//
// The receiver takes only the bytes that it expects next, and datagrams are never taken out of
// order. So if the peer has acknowledged a datagram but not the bytes in it, it has missed some,
// and the sender goes back to the first of those. No timer decides that, so nothing is sent twice
// to a peer that is merely slow.
#pragma once

#include <string>

#include "trunk/base/listener.h"
#include "trunk/protocol/datagram.h"

namespace ibemu::trunk {

inline constexpr std::size_t kMaxMessageSize = std::size_t{8} << 20;
/// The most bytes of messages that may be waiting to be acknowledged.
inline constexpr std::size_t kMaxMessageBacklog = 4 * kMaxMessageSize;

/// Keeps messages until the peer has acknowledged them, and gives the Sender the next bytes to
/// send. It calls nothing. It has no lock, so only one thread at a time may use it.
class StreamSender {
 public:
  /// Returns false if the message is too long, or the backlog would be.
  [[nodiscard]] bool push(std::string_view message);

  bool has_unsent() const { return next_ != end(); }
  bool has_unacknowledged() const { return acknowledged_ != end(); }

  /// Writes an offset and the next bytes into `room`, which is part of the datagram numbered
  /// `sequence`. Returns the part of `room` that it filled.
  Bytes write(MutableBytes room, SerialNumber sequence);

  /// Returns whether a correct peer could report this offset.
  bool is_possible(SerialNumber offset) const {
    return offset - acknowledged_ >= 0 && end() - offset >= 0;
  }
  /// Takes the peer's progress, whose offset must be possible, and goes back if that shows a loss.
  void acknowledge(Progress peer);

 private:
  SerialNumber end() const { return start_ + bytes_.size(); }

  std::string bytes_;
  SerialNumber start_;  ///< The offset of bytes_[0].
  SerialNumber acknowledged_;
  SerialNumber next_;
  /// The progress that the peer should report after the last datagram that held bytes of the
  /// stream.
  Progress latest_;
  /// An earlier value of `latest_`, which stays fixed until the peer passes it. A loss is detected
  /// there even while `latest_` keeps moving.
  std::optional<Progress> checkpoint_;
};

/// Reassembles messages from the chunks of the stream, and ignores any chunk that is not the next.
/// It calls nothing. It has no lock, so only one thread at a time may use it.
class StreamReceiver {
 public:
  /// Takes the bytes of a chunk, and passes the messages that they complete to `listener`, which
  /// must not re-enter this. Returns false if they break the protocol.
  [[nodiscard]] bool read(Bytes chunk, Listener& listener);

  SerialNumber expected() const { return expected_; }

 private:
  std::string partial_;
  SerialNumber expected_;
};

}  // namespace ibemu::trunk
