#pragma once

#include "trunk/protocol/stream.h"

namespace ibemu::trunk {

/// The receiving half of a link that is up. It turns the bodies of datagrams back into frames and
/// messages, and passes those to the listener from within read(). The listener may send from there,
/// but must not re-enter the receiver. Its Trunk owns it, and it has no lock.
class Receiver {
 public:
  Receiver(Listener& listener, Discards& discards, bool has_vcrc)
      : listener_(listener), discards_(discards), vcrc_size_(has_vcrc ? wire::kVcrcSize : 0) {}

  /// Counts the datagrams before `sequence` as lost. `sequence` must not be before progress().
  void skip_to(SerialNumber sequence);
  /// Takes the body of the next traffic datagram. Returns false if the stream of messages is
  /// malformed, after which the link must be reset.
  [[nodiscard]] bool read(Bytes body);

  const Progress& progress() const { return progress_; }

 private:
  void assemble(const Chunk& chunk);
  void abandon_frame();
  void deliver_packet(Bytes frame);
  void deliver_flow_control(Bytes frame);

  Listener& listener_;
  Discards& discards_;
  std::size_t vcrc_size_;
  Progress progress_;
  StreamReceiver stream_;

  /// These hold a frame that has begun and not yet ended.
  std::optional<Chunk::Kind> partial_kind_;
  std::size_t partial_size_ = 0;
  std::array<std::uint8_t, kMaxFrameSize> partial_{};
};

}  // namespace ibemu::trunk
