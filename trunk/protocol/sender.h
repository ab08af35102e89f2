// The sending half of a link that is up.
//
// It never has more traffic in flight than the peer's medium can hold, so a peer that is slow or
// stopped loses nothing. Every header says what comes next, and the peer acknowledges all before
// that whether it came or not, so a loss costs none of the window for good.
#pragma once

#include "trunk/protocol/datagram_cipher.h"
#include "trunk/protocol/handshake.h"
#include "trunk/protocol/stream.h"

namespace ibemu::trunk {

class Sender {
 public:
  /// `received` is the other half's progress, which every header reports.
  Sender(Instant now, const Terms& terms, Medium& medium, const Progress& received);

  /// Whether all that it was given has gone into datagrams.
  bool is_clear() const { return held_.size() == 0 && !stream_.has_unsent(); }
  /// Takes the frame that the two parts make. It must be clear.
  void send_frame(Chunk::Kind kind, Bytes body, Bytes trailer);
  [[nodiscard]] bool send_message(std::string_view message);
  /// Puts what has waited into datagrams, as far as there is room.
  void catch_up();

  /// Takes the peer's progress, or says why not.
  [[nodiscard]] std::optional<Discard> acknowledge(Progress peer);
  void answer_probe() { owes_report_ = true; }

  /// Commits the datagram that is being filled, and any report or probe that is due.
  void transmit(Instant now);
  /// Sends what it can, and then a goodbye or a reset.
  void close(Header::Type type);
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
  void note_speech(Instant now);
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

  Serial next_;
  Serial acknowledged_;
  Serial reported_;  ///< The last of received_.sequence that was sent.
  bool owes_report_ = false;
  bool has_spoken_ = false;  ///< Since the last transmit().
  Instant next_heartbeat_;
  Deadline next_probe_;
  Duration probe_interval_{};
  Deadline retry_;  ///< Set while it is the medium that has no room.
};

}  // namespace ibemu::trunk
