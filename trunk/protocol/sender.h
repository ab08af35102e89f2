// The sending half of a link that is up.
//
// It never has more traffic in flight than the peer's medium can hold, so a peer that is slow or
// stopped loses nothing. Every header gives the next sequence, and the peer acknowledges all before
// that whether it arrived or not, so a lost datagram does not shrink the window permanently.
#pragma once

#include "trunk/protocol/datagram_cipher.h"
#include "trunk/protocol/handshake.h"
#include "trunk/protocol/stream.h"

namespace ibemu::trunk {

/// Packs frames and messages into datagrams, encrypts them, and commits them to the medium, which
/// its Trunk then flushes. It also sends reports, probes and heartbeats. It calls only the medium,
/// reads no clock and has no lock.
class Sender {
 public:
  /// `received` is the Receiver's progress, which every header reports. It and the medium must
  /// outlive the sender.
  Sender(Instant now, const Terms& terms, Medium& medium, const Progress& received);

  /// Returns whether all that the sender was given has gone into datagrams.
  bool is_clear() const { return held_.size() == 0 && !stream_.has_unsent(); }
  /// Sends the frame that consists of `body` and `trailer`, and keeps a copy of any part that does
  /// not fit yet. is_clear() must be true.
  void send_frame(Chunk::Kind kind, Bytes body, Bytes trailer);
  /// Queues a message. Returns false if it, or the backlog with it, would be too long.
  [[nodiscard]] bool send_message(std::string_view message);
  /// Puts the waiting part of a frame, and then waiting messages, into datagrams as far as there is
  /// room.
  void catch_up();

  /// Takes the progress in a header from the peer. Returns the reason to discard that datagram if
  /// the progress is outdated or impossible.
  [[nodiscard]] std::optional<Discard> acknowledge(Progress peer);
  void answer_probe() { owes_report_ = true; }

  /// Commits the datagram that is being filled, and any report or probe that is due.
  void transmit(Instant now);
  /// Sends what it can, and then a header of this type, which is kGoodbye or kReset.
  void close(Header::Type type);
  /// Returns when transmit() must next be called.
  Instant deadline() const;

 private:
  /// What remains to be sent of a frame.
  struct Frame {
    Chunk::Kind kind{};
    bool begins = true;
    Bytes body;
    Bytes trailer;

    std::size_t size() const { return body.size() + trailer.size(); }
    Bytes move_into(MutableBytes room);
  };

  void write(Frame& frame);
  MutableBytes chunk_room();
  void add(const Chunk& chunk);
  void seal();
  bool send_bare(Header::Type type);
  void commit(Header::Type type, MutableBytes room, std::size_t filled);
  void postpone_heartbeat(Instant now);
  bool report(Instant now);
  void set_probe_timer(Instant now);
  std::size_t tag_size() const { return cipher_ ? Aead::kTagSize : 0; }
  std::size_t space_left() const { return open_.size() - tag_size() - filled_; }
  bool window_is_full() const { return next_ - acknowledged_ >= terms_.send_window; }

  Terms terms_;
  Medium& medium_;
  const Progress& received_;
  StreamSender stream_;
  std::optional<DatagramCipher> cipher_;
  std::uint64_t datagrams_sent_ = 0;

  MutableBytes open_;  ///< The datagram that is being filled, if any.
  std::size_t filled_ = 0;
  Frame held_;  ///< The part of the last frame that found no room.
  std::array<std::uint8_t, kMaxFrameSize> held_bytes_{};

  SerialNumber next_;
  SerialNumber acknowledged_;
  SerialNumber reported_;  ///< The value of `received_.sequence` in the last header that was sent.
  bool owes_report_ = false;
  /// Whether a datagram has been committed since the heartbeat was last postponed.
  bool has_sent_ = false;
  Instant next_heartbeat_;
  Deadline next_probe_;
  Duration probe_interval_{};
  Deadline retry_;  ///< This is set while the medium, and not the window, has no room.
};

}  // namespace ibemu::trunk
