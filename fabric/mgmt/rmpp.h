// The two ends of one transfer by the reliable multi-packet protocol (IBA vol. 1, 13.6).
// A message is the headers of its class, once, and then data of any length.
#pragma once

#include <vector>

#include "wire/mad/mad.h"

namespace ibemu::fabric {

inline constexpr std::size_t kMaxRmppMessageSize = std::size_t{16} << 20;

/// An ACK, STOP or ABORT that answers `mad`.
wire::Mad rmpp_control(Bytes mad, wire::RmppHeader header);

class RmppSender {
 public:
  /// `message` must outlive the sender, and be at least as long as its class's headers.
  explicit RmppSender(Bytes message);

  /// The next segment that the receiver's window has room for.
  std::optional<wire::Mad> next_segment();
  /// Returns what is wrong with the ACK, if anything.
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

class RmppReceiver {
 public:
  /// Takes a data segment, and returns the ACK, STOP or ABORT that it calls for, if any.
  std::optional<wire::RmppHeader> receive(const wire::Mad& segment, bool has_room = true);
  /// Of what it holds.
  std::size_t size() const { return message_.size(); }

  bool is_complete() const { return complete_; }
  /// Once complete. The receiver goes on acknowledging duplicates.
  std::vector<std::uint8_t> take_message() { return std::move(message_); }

 private:
  wire::RmppHeader acknowledgement() const;

  std::vector<std::uint8_t> message_;
  std::uint32_t received_ = 0;
  std::uint32_t window_last_ = 1;
  bool complete_ = false;
};

}  // namespace ibemu::fabric
