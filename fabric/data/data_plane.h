#pragma once

#include <deque>
#include <map>
#include <variant>

#include "fabric/base/observers.h"
#include "fabric/data/device.h"

namespace ibemu::fabric {

/// Moves packets between the ports of a topology.
///
/// A packet is carried as far as it can go at once, in a loop over the hops and on its sender's
/// bytes. It is copied only where it has to wait: for credit, for a cable that takes time, or for
/// its host. A port that may be able to send again is listed, and advance() works the list off.
class DataPlane {
 public:
  /// The ports' management side. It must only take notes, and act on them later.
  class Management {
   public:
    virtual ~Management() = default;

    /// A packet for QP0 or QP1 of the end port of `arrival`. Returns why it was dropped, if it was.
    virtual std::optional<DropReason> receive(Port& arrival, Bytes packet) = 0;
    /// The port's link has come up or gone down.
    virtual void link_changed(Instant now, Port& port) = 0;
  };

  DataPlane(const Topology& topology, Hosts& hosts, Management& management, Tap* tap);

  Port& port(PortId id) { return *devices_[id.device].port(id.number); }
  std::deque<Device>& devices() { return devices_; }
  void set_tap(Tap* tap) {
    tap_ = tap;
    if (tap != nullptr) hosts_.bypass_routes_ended();
  }

  /// As Fabric's functions of the same names.
  bool send(Instant now, Port& adapter, Bytes bytes);
  void resume(Instant now, Port& adapter, Vl vl);
  void advance(Instant now);
  PortCounters counters(const Port& port) const;
  /// When advance() next has work, or Instant::max().
  Instant next_work() const;

  /// Sends a well-formed packet of QP0 or QP1 by its DLID. It waits if there is no credit.
  void send_mad(Instant now, Port& end_port, Bytes bytes);
  /// Sends a well-formed directed-route SMP across this port's cable.
  void send_directed(Instant now, Port& out, Bytes bytes);
  void drop(Port& where, DropReason reason, Bytes bytes);

  /// Takes the port's link down, and brings it up again in Init if both ends allow that.
  void retrain(Instant now, Port& port);
  /// The port's configuration has changed, so packets that waited for that may now leave.
  void reconfigured(Port& port);

  /// Lets a fault on packets or credit act on what the port sends, until it is removed.
  void add_interference(Instant now, Port& port, Fault& fault);
  void remove_interference(Instant now, Port& port, Fault& fault);

  /// See FabricOptions::excuses_full_hosts.
  void excuse_full_hosts() { excuses_full_hosts_ = true; }

  /// Leaves the devices of all other sites to them. Call it before anything else.
  void keep_to_site(std::size_t site, Trunks& trunks);
  /// As Fabric's functions of the same names.
  void connect_trunk(Instant now, Port& port, bool connected);
  void receive_from_trunk(Instant now, Port& in, Bytes bytes);
  void receive_from_trunk(Instant now, Port& in, const wire::FlowControl& packet);
  void receive_from_trunk(Instant now, Port& in, const LinkOffer& offer);
  void repeat_credit(Instant now, Port& port);

  /// As Fabric's functions of the same names, but blind to faults.
  std::string_view obstacle_to_bypass();
  std::optional<BypassRoute> find_bypass_route(Port& from, const Flow& flow);
  Serial serial() const { return Serial{packets_taken_}; }
  bool holds_packets_before(Serial serial, const BypassRoute& shortcut);
  void count(const BypassRoute& shortcut, Tally tally);
  /// Something that forwarding depends on may have changed.
  void note_new_tables();

 private:
  struct Release {};  ///< Of the packets that faults have held until now.

  /// The end of something that takes time on a cable: the sending of a packet, or a flight.
  struct Event {
    Port* from;
    std::uint32_t trainings;
    std::variant<std::monostate, Transit, wire::FlowControl, Release> cargo;
  };

  // Packets from port to port: forwarding.cpp.
  void carry(Port* out, Transit& packet);
  Port* receive(Port& in, Transit& packet);
  static VirtualLane* count_arrival(Port& in, const Transit& packet);
  static std::optional<DropReason> screen(const Port& in, const Transit& packet);
  Port* admit(Port& in, VirtualLane* lane, Transit& packet);
  Port* take_in(Port& in, VirtualLane* lane, Transit& packet);
  Port* relay(Port& in, VirtualLane* lane, Transit& packet);
  Port* route(Port& in, Transit& packet);
  Port& choose_adaptively(Port& in, Port& fixed, Transit& packet);
  void replicate(Port& in, VirtualLane* lane, const Transit& packet);
  std::optional<DropReason> prepare_exit(const Port& out, std::uint8_t input,
                                         Transit& packet) const;
  void deliver(Port& arrival, VirtualLane* lane, Transit& packet);
  bool hand_over(Port& arrival, const Transit& packet);
  bool loop_back(Port& port, Transit& packet);
  void discard(Port& out, DropReason reason, Bytes bytes);

  // Waiting, arbitration and lifetimes: queues.cpp.
  Port* leave_or_wait(Port& out, VirtualLane* source, Transit& packet);
  bool can_leave(const VirtualLane& lane, const Transit& packet) const;
  void enqueue(VirtualLane& lane, VirtualLane* source, Transit& packet);
  void store(PacketQueue& queue, VirtualLane* source, Transit& packet);
  void vacate(Transit& packet);
  Transit dequeue(VirtualLane& lane);
  void wake(Port& port);
  void serve(Port& port);
  void serve_ready_ports();
  Deadline lifetime(std::uint8_t exponent, Instant from) const;
  Deadline expiry(const VirtualLane& lane) const;
  void expire_packets();
  void expire_head(VirtualLane& lane);

  // Cables and their flow control: cables.cpp.
  VirtualLane& lane_of(Port& port, Vl vl) {
    VirtualLane* lane = port.lanes[vl.value].get();
    return lane != nullptr ? *lane : open_lane(port, vl);
  }
  VirtualLane& open_lane(Port& port, Vl vl);
  bool transmit(Port& out, Transit& packet);
  void show_to_tap(const Port& out, const Transit& packet);
  void fly(Port& out, Transit& packet);
  bool run_events();
  void run(Event& event);
  void report_credit(VirtualLane& lane);
  wire::FlowControl announce_credit(VirtualLane& lane);
  void send_flow_control(VirtualLane& lane);
  void receive_flow_control(Port& in, const wire::FlowControl& packet);
  void list_as_stale(VirtualLane& lane);
  void refresh_stale_lanes();
  void begin_stall(VirtualLane& lane, unsigned blocks);
  void end_stall(VirtualLane& lane);
  static void bring_up(Port& port);
  void take_down(Port& port);

  // Cables to other sites: trunks.cpp.
  void send_on_trunk(Port& out, const Transit& packet);
  void retrain_trunk(Port& port);
  void announce_offer(const Port& port);
  void finish_training(Port& port, bool was_up);

  // Faults: interference.cpp.
  struct Fate;
  struct Turn {
    Instant due;
    bool is_behind_another = false;
    std::optional<Interference::Line::iterator> overtakes;
  };
  Port* receive_despite_faults(Port& in, Transit& packet);
  Fate judge(Port& out, Transit& packet);
  Turn turn_of(Port& out, const Transit& packet, const Fate& fate) const;
  void hold(Port& out, Instant due, Interference::Held held);
  void release(Port& out, Instant until);
  static bool loses_flow_control(Port& in, Vl vl);
  void update_withheld_credit(Port& port);
  static void count_injected_stall(const VirtualLane& lane);

  Duration scaled(Duration duration) const;

  Hosts& hosts_;
  Management& management_;
  Tap* tap_;
  Trunks* trunks_ = nullptr;
  std::optional<double> time_scale_;
  bool reports_every_packet_;
  bool excuses_full_hosts_ = false;

  // These two come first, since every packet that waits points into them.
  std::pmr::unsynchronized_pool_resource pool_;
  FlowPins pins_;
  std::deque<Device> devices_;

  Instant now_;
  /// The same, except while a late caller's events are made up for: then the time of the event.
  Instant cable_time_;
  std::pmr::multimap<Instant, Event> events_;

  std::pmr::list<Port*> ready_;      ///< Ports that may be able to send.
  std::vector<VirtualLane*> stale_;  ///< Lanes whose peer may have an old view of their counters.
  Instant next_refresh_;
  std::vector<VirtualLane*> mortal_;  ///< Lanes that may hold packets with a lifetime.
  Deadline next_expiry_;
  std::size_t waiting_packets_ = 0;

  std::uint64_t packets_taken_ = 0;
  std::optional<std::string_view> flaw_of_tables_;  ///< Once it has been looked for.
};

}  // namespace ibemu::fabric
