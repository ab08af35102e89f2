#pragma once

#include "wire/bytes.h"
#include "wire/causes/incident.h"
#include "wire/flow.h"
#include "wire/owed_ack.h"
#include "wire/qp_outline.h"

namespace ibemu::transport {

inline constexpr std::size_t kMaxPorts = 2;

/// One VL of one port, going out.
struct Egress {
  std::uint8_t port = 1;
  Vl vl;

  bool operator==(const Egress&) const = default;
};

constexpr Egress egress_of(const Flow& flow) { return {flow.port, flow.vl}; }

enum class Traffic : std::uint8_t { kAcknowledgement, kResponse, kRequest };

/// What an adapter needs from outside. None of these may call back into the adapter.
class Host {
 public:
  virtual ~Host() = default;

  /// Lends room for one packet of any size, or nothing if the fabric is pushing back.
  /// Some room should be kept for acknowledgements, so that they do not wait behind data.
  virtual MutableBytes reserve(const Flow& flow, Traffic traffic) = 0;
  /// Sends the first `size` bytes of the last reservation.
  virtual void publish(std::size_t size) = 0;

  /// One of kMaxOwedAcks records, which start empty and never move. If the adapter's process ends,
  /// the host should have what they still owe sent.
  virtual wire::OwedAck& owed_ack(std::uint32_t index) = 0;

  /// The processes of a node share its QP numbers.
  struct QpnBlock {
    Qpn first;
    std::uint32_t count = 0;
  };
  virtual QpnBlock claim_qpns() = 0;

  /// A QP has changed. Each has a row of its own, below kMaxQps, which is emptied when it ends.
  virtual void show(std::uint32_t /*row*/, const QpOutline& /*qp*/) {}
  /// How many of its requests are outstanding, which changes with every message.
  virtual void show_queues(std::uint32_t /*row*/, std::uint16_t /*sends*/,
                           std::uint16_t /*receives*/) {}

  /// Hears of the program's data in each packet that a QP has accepted from another port.
  virtual void count_payload(std::size_t /*bytes*/) {}
  /// Hears of every packet that is thrown away, and report() of some of them.
  virtual void count_drop(const IncidentReport& drop, Bytes packet) = 0;
  virtual void report(const IncidentReport& incident) = 0;

  /// Whether a packet that was sent by `sent`, or the answer to it, may still be in a queue that
  /// hardware would not have: one that waits for a busy or stopped process to run. The host may say
  /// yes while it finds out, and then calls Adapter::review_timeout().
  virtual bool may_still_be_queued(const Ends& /*connection*/, Instant /*sent*/) { return false; }
};

}  // namespace ibemu::transport
