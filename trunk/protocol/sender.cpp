#include "trunk/protocol/sender.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace ibemu::trunk {
namespace {

using namespace std::chrono_literals;

/// Probes double their interval from here, so that few pile up at a peer that is not reading.
constexpr Duration kFirstProbeInterval = 2ms;
constexpr Duration kRetryInterval = 500us;
constexpr std::uint32_t kReportsPerWindow = 4;

}  // namespace

Sender::Sender(Instant now, const Terms& terms, Medium& medium, const Progress& received)
    : terms_(terms), medium_(medium), received_(received), next_heartbeat_(now + terms.heartbeat) {
  if (terms.keys) cipher_.emplace(terms.keys->sending);
}

Bytes Sender::Frame::move_into(MutableBytes room) {
  std::size_t filled = 0;
  for (Bytes* part : {&body, &trailer}) {
    const std::size_t count = std::min(part->size(), room.size() - filled);
    std::copy_n(part->data(), count, room.data() + filled);
    *part = part->subspan(count);
    filled += count;
  }
  return room.first(filled);
}

void Sender::send_frame(Chunk::Kind kind, Bytes body, Bytes trailer) {
  Frame frame{.kind = kind, .body = body, .trailer = trailer};
  assert(is_clear() && frame.size() <= kMaxFrameSize);
  write(frame);
  held_ = {.kind = kind, .begins = frame.begins, .body = frame.move_into(held_bytes_)};
}

bool Sender::send_message(std::string_view message) {
  if (!stream_.push(message)) return false;
  catch_up();
  return true;
}

void Sender::catch_up() {
  write(held_);
  while (held_.size() == 0 && stream_.has_unsent()) {
    const MutableBytes room = chunk_room();
    if (room.empty()) return;
    if (room.size() > SerialNumber::kSize) {
      add({.kind = Chunk::Kind::kStream, .bytes = stream_.write(room, next_)});
    } else {
      seal();
    }
  }
}

void Sender::write(Frame& frame) {
  while (frame.size() > 0) {
    const MutableBytes room = chunk_room();
    if (room.empty()) return;
    const Bytes piece = frame.move_into(room);
    add({frame.kind, std::exchange(frame.begins, false), frame.size() == 0, piece});
  }
}

/// Returns the buffer for the next chunk's bytes, which is empty if the window or the medium is
/// full.
MutableBytes Sender::chunk_room() {
  if (open_.empty()) {
    const MutableBytes room = window_is_full() ? MutableBytes{} : medium_.reserve();
    if (room.empty()) return {};
    // The header and the tag are whole blocks, so the body is too, which the cipher does fastest.
    open_ = room.first(terms_.datagram_size - terms_.datagram_size % Aead::kBlockSize);
    filled_ = Header::kSize;
  }
  return open_.subspan(filled_, space_left()).subspan(Chunk::kHeaderSize);
}

void Sender::add(const Chunk& chunk) {
  chunk.write_header(open_.subspan(filled_));
  filled_ += Chunk::kHeaderSize + chunk.bytes.size();
  if (space_left() <= Chunk::kHeaderSize) seal();
}

void Sender::seal() {
  if (open_.empty()) return;
  commit(Header::Type::kTraffic, std::exchange(open_, {}), filled_);
  next_ = next_ + 1;
}

bool Sender::send_bare(Header::Type type) {
  const MutableBytes room = medium_.reserve();
  if (!room.empty()) commit(type, room, Header::kSize);
  return !room.empty();
}

void Sender::commit(Header::Type type, MutableBytes room, std::size_t filled) {
  const MutableBytes datagram = room.first(filled + tag_size());
  const std::uint64_t number = datagrams_sent_++;
  Header{type, terms_.own, terms_.peer, number, next_, received_}.write(datagram);
  if (cipher_) cipher_->encrypt(number, datagram);
  medium_.commit(datagram.size());
  reported_ = received_.sequence;
  owes_report_ = false;
  has_sent_ = true;
}

std::optional<Discard> Sender::acknowledge(Progress peer) {
  if (peer.sequence - acknowledged_ < 0) return Discard::kLate;
  if (next_ - peer.sequence < 0 || !stream_.is_possible(peer.stream)) return Discard::kMalformed;
  if (std::exchange(acknowledged_, peer.sequence) != peer.sequence) next_probe_.reset();
  stream_.acknowledge(peer);
  return std::nullopt;
}

void Sender::transmit(Instant now) {
  catch_up();
  seal();
  set_probe_timer(now);
  postpone_heartbeat(now);
  const bool found_room = report(now) && (is_clear() || window_is_full());
  postpone_heartbeat(now);
  retry_ = found_room ? Deadline{} : now + kRetryInterval;
}

/// Any datagram serves as a heartbeat.
void Sender::postpone_heartbeat(Instant now) {
  if (std::exchange(has_sent_, false)) next_heartbeat_ = now + terms_.heartbeat;
}

/// Sends the probe or the report that is due, if any. Returns false if it found no room.
bool Sender::report(Instant now) {
  if (next_probe_ && now >= *next_probe_) {
    probe_interval_ = std::min(2 * probe_interval_, terms_.heartbeat);
    next_probe_ = now + probe_interval_;
    return send_bare(Header::Type::kProbe);
  }
  const bool is_due = owes_report_ || now >= next_heartbeat_ ||
                      received_.sequence - reported_ >= terms_.receive_window / kReportsPerWindow;
  return !is_due || send_bare(Header::Type::kReport);
}

/// The probe timer runs while the sender waits to hear from the peer, whose report may have been
/// lost.
void Sender::set_probe_timer(Instant now) {
  if (!window_is_full() && !stream_.has_unacknowledged()) {
    next_probe_.reset();
  } else if (!next_probe_) {
    probe_interval_ = kFirstProbeInterval;
    next_probe_ = now + probe_interval_;
  }
}

void Sender::close(Header::Type type) {
  catch_up();
  seal();
  send_bare(type);
}

Instant Sender::deadline() const {
  return retry_ ? *retry_ : *earliest(next_heartbeat_, next_probe_);
}

}  // namespace ibemu::trunk
