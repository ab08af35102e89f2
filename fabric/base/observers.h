// What a fabric calls. None of these may call back into the fabric, unless it says so.
#pragma once

#include <string_view>

#include "fabric/base/readings.h"
#include "topology/topology.h"
#include "wire/flow_control.h"
#include "wire/packet.h"

namespace ibemu::fabric {

class Fault;

/// What lies behind the adapter ports: processes in the daemon, adapters in the simulator.
class Hosts {
 public:
  virtual ~Hosts() = default;

  /// Offers a packet that has reached `port` and is not for QP0 or QP1. `headers` is the checked
  /// copy, and has the VL of arrival; the bytes are borrowed for the call.
  ///
  /// Returns false if there is no room. The packet then keeps its buffer, and holds up its VL,
  /// until Fabric::resume().
  virtual bool deliver(PortId port, const wire::RoutingHeaders& headers, Bytes packet) = 0;

  /// Fabric::attributes() of an adapter port has changed.
  virtual void port_changed(PortId port) = 0;

  /// A port has thrown a packet away. The bytes are borrowed for the call, and may be malformed.
  virtual void dropped(Instant /*now*/, PortId /*where*/, DropReason /*reason*/, Bytes /*packet*/) {
  }

  /// A fault that programs feel, on a node's verbs or its power, has come into force or been
  /// lifted.
  virtual void node_fault_changed(const Fault& /*fault*/, bool /*in_force*/) {}

  /// Any fault is about to come into force, or to be lifted.
  virtual void fault_turned(const Fault& /*fault*/, bool /*in_force*/) {}
  /// The built-in subnet manager has ended a sweep.
  virtual void swept(const SweepReport& /*report*/) {}

  /// No shortcut that has been found so far may be taken any more.
  virtual void bypass_routes_ended() {}
  /// A manager is about to read counters. Here alone a call back is allowed, to Fabric::count().
  virtual void counters_wanted() {}

  /// One line that the fabric's user should read, such as a credit loop in the routes.
  virtual void warn(std::string_view /*message*/) {}
};

/// Sees everything that crosses a cable, named by the port that sends it.
class Tap {
 public:
  virtual ~Tap() = default;

  virtual void on_packet(Instant now, PortId from, Bytes packet) = 0;
  virtual void on_flow_control(Instant now, PortId from, const wire::FlowControl& packet) = 0;
  /// A packet to the port's own LID, which turns round in the adapter.
  virtual void on_loopback(Instant now, PortId port, Bytes packet) = 0;
};

}  // namespace ibemu::fabric
