// What the connection manager and its users tell each other.
#pragma once

#include <functional>
#include <optional>
#include <system_error>
#include <vector>

#include "wire/headers.h"
#include "wire/mad/sa.h"

namespace ibemu::fabric::cm {

/// With the values of verbs.
enum class QpType : std::uint8_t { kRc = 2, kUc, kUd, kXrcSend = 9, kXrcReceive };

/// What one side tells the other about its QP. In an event, the two depths are the peer's with
/// their places changed, so that they can be accepted as they are.
struct Parameters {
  Qpn qpn;
  QKey qkey;
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t rnr_retry_count = 0;
  bool flow_control = false;
  bool srq = false;
  std::vector<std::uint8_t> private_data;  ///< In an event, padded to all that the message holds.
};

/// How a QP reaches its peer.
struct AddressVector {
  std::uint8_t port = 0;
  Lid lid;
  Sl sl;
  std::uint8_t path_bits = 0;
  wire::Rate rate{};
  std::optional<wire::Grh> grh;
};

/// What a connected QP needs for RTR and RTS.
struct QpSettings {
  AddressVector destination;
  Mtu mtu{};
  Qpn remote_qpn;
  Psn receive_psn;
  Psn send_psn;
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t ack_timeout = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t rnr_retry_count = 0;
};

/// With librdmacm's values.
enum class EventType : std::uint8_t {
  kAddressResolved = 0,
  kAddressError,
  kRouteResolved,
  kRouteError,
  kConnectRequest,
  kConnectResponse,
  kUnreachable = 7,
  kRejected,
  kEstablished,
  kDisconnected,
  kMulticastJoin = 12,
  kMulticastError,
  kTimeWaitExit = 15,
};

struct Event {
  EventType type{};
  int status = 0;  ///< A negative errno, or the peer's reason for a refusal.
  Parameters parameters;
  std::optional<AddressVector> destination;  ///< Of a UD service or a multicast group.
};

/// It must not call back into what reports the event.
using EventHandler = std::function<void(Event event)>;

/// A user's mistake is thrown, with the errno that Linux gives it.
inline void require(bool condition, int error = EINVAL) {
  if (!condition) throw std::system_error(error, std::generic_category());
}

}  // namespace ibemu::fabric::cm
