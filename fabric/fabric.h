#pragma once

#include <memory>

#include "fabric/base/bypass_route.h"
#include "fabric/base/counters.h"
#include "fabric/base/observers.h"
#include "fabric/base/starvation.h"
#include "fabric/base/trunks.h"
#include "wire/mad/performance.h"

namespace ibemu::fabric {

struct FaultSpec;
class Faults;
class MadLayer;

struct FabricOptions {
  bool subnet_manager = true;  ///< Without the built-in one, ports wait in Init.
  Tap* tap = nullptr;          ///< Sees the subnet from its first SMP on.
  std::uint64_t seed = 0;      ///< Of the faults that have none of their own.
  /// Stops packets' lifetimes while they wait for a host that has no room. An adapter never makes
  /// them wait for long, but a process that stands in for one may.
  bool excuses_full_hosts = false;
  /// With trunks, the fabric runs only the devices of one site.
  Trunks* trunks = nullptr;
  std::size_t site = 0;
};

/// A subnet at work: adapter ports, cables, switches and their management agents.
///
/// It has no socket, thread, lock or clock. Callers serialise access, and `now` never decreases.
/// After any call that takes `now`, read deadline() again.
class Fabric {
 public:
  /// Powers up. Nothing moves, and `hosts` is not called, before the first advance().
  Fabric(Topology topology, const FabricOptions& options, Hosts& hosts, Instant now);
  ~Fabric();

  /// Offers a packet, LRH through ICRC, to an adapter port. The bytes are borrowed for the call
  /// and are not trusted: they may be malformed, or change while they are read.
  ///
  /// Returns false if the port has no credit for it; offer it again after any later call that
  /// takes `now`. A packet that is dropped counts as taken.
  [[nodiscard]] bool send(Instant now, PortId port, Bytes packet);

  /// Hosts::deliver() refused a packet on this port and VL, and may now have room.
  void resume(Instant now, PortId port, Vl vl);

  /// Does a bounded share of what is due. Calling early is harmless.
  void advance(Instant now);
  /// When advance() next has work: in the past while work remains, and never on an idle fabric.
  Deadline deadline() const;
  /// Whether that time has come. A polling loop finds this quicker to ask.
  bool is_due(Instant now) const;

  /// Why every packet has to come through send(), or nothing. Whoever disturbs or watches a fabric
  /// wants its congestion to be real.
  std::string_view obstacle_to_bypass();
  /// Nothing if there is an obstacle, or unless the flow gets to an adapter of this site unharmed.
  std::optional<BypassRoute> find_bypass_route(DeviceId adapter, const Flow& flow);
  /// For holds_packets_before(), which says whether a shortcut would overtake some packet that was
  /// sent before this call.
  Serial serial() const;
  bool holds_packets_before(Serial serial, const BypassRoute& shortcut) const;
  /// Adds to the counters of every port on the way.
  void count(const BypassRoute& shortcut, Tally tally);

  /// Adds to PortInfo's counters what a host's own key checks have found.
  void count_violations(PortId port, unsigned pkey, unsigned qkey);

  /// The way to the other end of a trunk's port has opened or closed.
  void connect_trunk(Instant now, PortId port, bool connected);
  /// What the other end has sent. None of it is trusted.
  void receive_from_trunk(Instant now, PortId port, Bytes packet);
  void receive_from_trunk(Instant now, PortId port, const wire::FlowControl& packet);
  void receive_from_trunk(Instant now, PortId port, const LinkOffer& offer);
  /// Makes up for flow-control packets that a trunk has lost. Call it now and then.
  void repeat_credit(Instant now, PortId port);
  /// Has attributes() show what another site has told of one of its adapters' ports.
  void mirror(PortId port, const PortAttributes& told);

  /// Whether this site runs the device.
  bool is_local(DeviceId device) const;
  const std::string& site_of(DeviceId device) const;
  /// Whether the port has a trunk, and nobody answers on that.
  bool is_cut_off(PortId port) const;
  /// The device that a fault acts on, whose site has to carry it out.
  DeviceId victim_of(const FaultSpec& fault) const;

  Faults& faults();
  const Faults& faults() const;
  /// Replaces the tap. Null stands for none.
  void set_tap(Tap* tap);

  /// For agents of QP0 and QP1, which must be closed before the fabric ends. What they send is
  /// work for advance(), so read deadline() again after that too.
  MadLayer& mads();

  const Topology& topology() const;
  /// The port at the other end of this one's cable.
  std::optional<PortId> peer(PortId port) const;
  /// Of any port. A switch's ports report the LID of its port 0.
  PortAttributes attributes(PortId port) const;
  PortCounters counters(PortId port) const;
  /// As the performance management agent has them, which a manager can clear.
  wire::PerformanceCounters performance(PortId port) const;

  /// The lanes by which the tables take a packet from an adapter port, as far as they go.
  std::vector<VirtualLaneId> route(PortId from, Lid dlid, Sl sl) const;
  std::optional<Starvation> starvation(VirtualLaneId lane) const;
  /// Nothing if the lane has never been used.
  std::optional<CreditAccount> credit(VirtualLaneId lane) const;
  /// The data VLs in operation. None if the link is down.
  std::vector<VirtualLaneReading> read_lanes(PortId port) const;
  /// By LID. Empty unless the device is a switch of this site.
  std::vector<ForwardingEntry> forwarding_table(DeviceId device) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ibemu::fabric
