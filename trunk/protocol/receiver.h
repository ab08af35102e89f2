#pragma once

#include "trunk/protocol/stream.h"

namespace ibemu::trunk {

/// The receiving half of a link that is up: it turns datagrams back into frames and messages.
class Receiver {
 public:
  Receiver(Listener& listener, Discards& discards, bool has_vcrc)
      : listener_(listener), discards_(discards), vcrc_size_(has_vcrc ? wire::kVcrcSize : 0) {}

  /// Gives up on the datagrams before this one, which must not be before progress().
  void skip_to(Serial sequence);
  /// Takes the body of the next traffic. Returns false if the stream of messages cannot go on.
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

  /// A frame that has begun and not ended.
  std::optional<Chunk::Kind> partial_kind_;
  std::size_t partial_size_ = 0;
  std::array<std::uint8_t, kMaxFrameSize> partial_{};
};

}  // namespace ibemu::trunk
