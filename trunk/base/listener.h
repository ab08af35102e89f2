#pragma once

#include <string_view>

#include "wire/bytes.h"
#include "wire/flow_control.h"

namespace ibemu::trunk {

/// Receives a trunk's events. It is called only from within Trunk::poll() and
/// Trunk::handle_readable(). A callback may send on any trunk, but must not poll or destroy the one
/// that calls it. Its arguments are valid only during the call. It cannot refuse a packet, since
/// link-level credit has already reserved room for that. Callbacks run on the thread that has
/// called the trunk.
class Listener {
 public:
  virtual void on_up() = 0;
  /// Reports that the link has gone down. All that was in flight, in either direction, is lost, and
  /// the peer starts afresh too.
  virtual void on_down(std::string_view cause) = 0;
  /// Reports that Trunk::can_send() was false, and now is true.
  virtual void on_room() = 0;

  /// Receives a packet, from LRH through ICRC, that has a possible size and a good VCRC or
  /// authentication tag. Nothing else has been checked, and the bytes may lie in memory that the
  /// peer can still write.
  virtual void on_packet(Bytes packet) = 0;
  virtual void on_flow_control(const wire::FlowControl& packet) = 0;
  /// Receives a message, which may be any bytes up to kMaxMessageSize.
  virtual void on_message(std::string_view message) = 0;

 protected:
  ~Listener() = default;
};

}  // namespace ibemu::trunk
