// The two ends of one transfer by the reliable multi-packet protocol, RMPP (IBA vol. 1, 13.6). A
// *message* is the headers of its class, once, followed by data of any length. Neither class sends
// or keeps time: MadAgent does that for them.
#pragma once

#include <vector>

#include "wire/mad/mad.h"

namespace ibemu::fabric {

inline constexpr std::size_t kMaxRmppMessageSize = std::size_t{16} << 20;

/// Builds the ACK, STOP or ABORT that `header` describes, as an answer to `mad`.
wire::Mad rmpp_control(Bytes mad, wire::RmppHeader header);

/// Splits one message into segments, and tracks the receiver's acknowledgements and window. It
/// sends nothing itself. It has no lock: callers serialise it together with the fabric.
class RmppSender {
 public:
  /// `message` must outlive the sender, and be at least as long as its class's headers.
  explicit RmppSender(Bytes message);

  /// Returns the next segment, or nothing if all are sent or the receiver's window is full.
  std::optional<wire::Mad> next_segment();
  /// Takes an ACK. Returns kNormal, or the status with which the transfer must be aborted.
  wire::RmppHeader::Status acknowledge(const wire::RmppHeader& ack);
  /// Goes back to the first segment that has not been acknowledged.
  void rewind() { sent_ = acknowledged_; }

  std::uint32_t acknowledged() const { return acknowledged_; }
  bool is_done() const { return acknowledged_ == total_; }

 private:
  Bytes headers_;
  Bytes data_;
  std::uint32_t total_;
  std::uint32_t sent_ = 0;
  std::uint32_t acknowledged_ = 0;
  std::uint32_t window_last_ = 1;
};

/// Reassembles one message from its segments, which it accepts only in order. It sends nothing
/// itself. It has no lock: callers serialise it together with the fabric.
class RmppReceiver {
 public:
  /// Takes a data segment, and returns the ACK, STOP or ABORT to send, if any. If `has_room` is
  /// false, a new segment is answered with STOP.
  std::optional<wire::RmppHeader> receive(const wire::Mad& segment, bool has_room = true);
  /// Returns the bytes of the message that it holds so far.
  std::size_t size() const { return message_.size(); }

  bool is_complete() const { return complete_; }
  /// Moves the message out, once it is complete. The receiver goes on acknowledging duplicates.
  std::vector<std::uint8_t> take_message() { return std::move(message_); }

 private:
  wire::RmppHeader acknowledgement() const;

  std::vector<std::uint8_t> message_;
  std::uint32_t received_ = 0;
  std::uint32_t window_last_ = 1;
  bool complete_ = false;
};

}  // namespace ibemu::fabric
