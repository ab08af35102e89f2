#pragma once

#include <string_view>

#include "wire/bytes.h"
#include "wire/flow_control.h"

namespace ibemu::trunk {

/// What a trunk tells its owner, only from within Trunk::poll() and Trunk::handle_readable().
/// A callback may send on any trunk, but must not poll or destroy this one. Its arguments last for
/// the call. Nothing can be refused: it is for credits to see that a packet has room.
class Listener {
 public:
  virtual void on_up() = 0;
  /// Whatever was on its way, in either direction, is gone. The peer starts afresh too.
  virtual void on_down(std::string_view cause) = 0;
  /// Trunk::can_send() was false, and now is true.
  virtual void on_room() = 0;

  /// LRH through ICRC, of a possible size and with a good VCRC or tag. Nothing else has been
  /// checked, and as in any ring, the bytes may lie in memory that the peer can still write.
  virtual void on_packet(Bytes packet) = 0;
  virtual void on_flow_control(const wire::FlowControl& packet) = 0;
  /// Any bytes that the peer chose, up to kMaxMessageSize.
  virtual void on_message(std::string_view message) = 0;

 protected:
  ~Listener() = default;
};

}  // namespace ibemu::trunk
