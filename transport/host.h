#pragma once

#include "wire/bytes.h"
#include "wire/flow.h"
#include "wire/incident.h"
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
  ///
  /// Some room should be kept for acknowledgements. A program may destroy its QP, or exit, as soon
  /// as it has polled a receive, and an ACK that had not left by then would never do so.
  virtual MutableBytes reserve(const Flow& flow, Traffic traffic) = 0;
  /// Sends the first `size` bytes of the last reservation.
  virtual void publish(std::size_t size) = 0;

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

  /// Whether a missing acknowledgement may only be waiting for a process to run, at either end.
  /// Hardware would have answered without it.
  virtual bool awaits_paused_process(const Ends& /*connection*/) { return false; }
};

}  // namespace ibemu::transport
