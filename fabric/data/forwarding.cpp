// The part of DataPlane that handles a packet which arrives at a port, and chooses where it goes
// next.
//
// If a function here returns a port, the packet may leave by that port at once. If it returns null,
// the packet has been delivered, dropped, or moved into a queue.
#include "fabric/data/data_plane.h"

namespace ibemu::fabric {
namespace {

/// No route is this long, so the packet is going round a loop in the tables.
constexpr std::uint8_t kHopsOfALoop = 255;

bool is_smp(const Transit& packet) { return packet.vl() == kManagementVl; }

/// The P_Key table of a switch's port lists the partitions of the node behind it, which may not
/// claim a full membership that it lacks. Only the receiver checks, and counts, whether both ends
/// are limited members.
bool may_enter(const Port& port, PKey pkey) {
  return std::ranges::any_of(port.pkeys, [&](PKey entry) {
    return pkey.is_valid() && entry.partition() == pkey.partition() &&
           (entry.is_full_member() || !pkey.is_full_member());
  });
}

bool may_leave(const Port& port, PKey pkey) { return may_enter(port, PKey{pkey.partition()}); }

int free_credit(Port& port, Vl vl) {
  if (vl.value >= kMaxDataVls) return 0;
  const VirtualLane* lane = port.lanes[vl.value].get();
  if (lane == nullptr) return wire::kMaxCreditBlocks;
  // Ports are compared by the credit that they have used or have packets for, since their peers'
  // buffers may differ in size.
  const unsigned most = lane->peer->buffer.full_credit();
  const unsigned tied_up = most - lane->available_credit() + lane->queued_blocks;
  return static_cast<int>(wire::kMaxCreditBlocks) - static_cast<int>(tied_up);
}

}  // namespace

void DataPlane::carry(Port* out, Transit& packet) {
  while (out != nullptr && transmit(*out, packet)) out = receive(*out->peer, packet);
}

Port* DataPlane::receive(Port& in, Transit& packet) {
  if (in.peer->interference) return receive_despite_faults(in, packet);
  return admit(in, count_arrival(in, packet), packet);
}

/// Counts a packet that has arrived. Returns its VL, or null for an SMP.
VirtualLane* DataPlane::count_arrival(Port& in, const Transit& packet) {
  PortCounters& counters = in.counters;
  ++counters.rcv_packets;
  counters.rcv_bytes += packet.bytes().size();
  if (is_smp(packet)) return nullptr;

  counters.rcv_data_packets += packet.headers.bth.dest_qp.is_management() ? 0 : 1;
  counters.rcv_multicast_packets += packet.is_multicast() ? 1 : 0;
  VirtualLane* lane = in.lanes[packet.vl().value].get();
  lane->buffer.count_arrival(packet.blocks());
  return lane;
}

/// Returns the reason why a packet on a data VL may not come in by this port, if there is one.
std::optional<DropReason> DataPlane::check_arrival(const Port& in, const Transit& packet) {
  if (in.info.state < PortState::kArmed) return DropReason::kPortNotActive;
  if (packet.vl().value >= in.operational_vls()) return DropReason::kBadVl;
  if (in.info.enforce_inbound && !may_enter(in, packet.headers.bth.pkey)) {
    return DropReason::kPartitionEnforced;
  }
  return std::nullopt;
}

Port* DataPlane::admit(Port& in, VirtualLane* lane, Transit& packet) {
  if (in.device.is_remote) {
    send_on_trunk(*in.peer, packet);
    return nullptr;
  }
  if (lane == nullptr) return take_in(in, nullptr, packet);

  Port* out = nullptr;
  if (const auto reason = check_arrival(in, packet)) {
    drop(in, *reason, packet.bytes());
  } else {
    if (in.info.state == PortState::kArmed) {
      in.info.state = PortState::kActive;
      reconfigured(in);
    }
    out = take_in(in, lane, packet);
  }
  report_credit(*lane);
  return out;
}

Port* DataPlane::take_in(Port& in, VirtualLane* lane, Transit& packet) {
  const Lid dlid = packet.headers.lrh.dlid;
  const bool for_this_hop = dlid == kPermissiveLid && is_smp(packet);
  if (in.device.is_switch() && !for_this_hop) return relay(in, lane, packet);

  if (for_this_hop || in.owns(dlid) || packet.is_multicast()) {
    deliver(in, lane, packet);
  } else {
    drop(in, DropReason::kWrongDlid, packet.bytes());
  }
  return nullptr;
}

Port* DataPlane::relay(Port& in, VirtualLane* lane, Transit& packet) {
  if (packet.hops++ == kHopsOfALoop) {
    drop(in, DropReason::kLifetimeExpired, packet.bytes());
  } else if (packet.is_multicast() && !is_smp(packet)) {
    replicate(in, lane, packet);
  } else if (Port* out = route(in, packet); out == nullptr) {
    drop(in, DropReason::kNoRoute, packet.bytes());
  } else if (out->id.number == 0) {
    deliver(in, nullptr, packet);
  } else if (const auto reason = prepare_exit(*out, in.id.number, packet)) {
    discard(*out, *reason, packet.bytes());
  } else {
    return leave_or_wait(*out, lane, packet);
  }
  return nullptr;
}

Port* DataPlane::route(Port& in, Transit& packet) {
  Port* out = in.device.table_entry(packet.headers.lrh.dlid);
  if (out == nullptr || out == &in) return nullptr;
  return in.device.tables->groups.empty() ? out : &choose_adaptively(in, *out, packet);
}

Port& DataPlane::choose_adaptively(Port& in, Port& fixed, Transit& packet) {
  Device& device = in.device;
  const wire::Lrh& lrh = packet.headers.lrh;
  if (packet.pins.is_full() || packet.headers.bth.dest_qp.is_management()) return fixed;
  const auto choices = device.tables->choices(lrh.dlid, fixed.id.number);
  if (choices.empty()) return fixed;

  const auto usable = [&](const Port& port) {
    return port.peer != nullptr && &port != &in && port.info.state == PortState::kActive;
  };
  std::uint8_t& pinned = pins_.hold(device.id, packet.headers, packet.pins);
  if (usable(*device.port(pinned))) return *device.port(pinned);

  const auto room = [&](Port& port) {
    return free_credit(port, port.vl_for(lrh.sl, in.id.number));
  };
  Port* best = &fixed;
  for (const std::uint8_t number : choices) {
    Port& port = *device.port(number);
    if (usable(port) && (!usable(*best) || room(port) > room(*best))) best = &port;
  }
  pinned = best->id.number;
  return *best;
}

void DataPlane::replicate(Port& in, VirtualLane* lane, const Transit& packet) {
  const auto& table = in.device.tables->ports_of_multicast_lid;
  const std::size_t index = packet.headers.lrh.dlid.value - kFirstMulticastLid.value;
  if (index >= table.size() || table[index].none()) {
    drop(in, DropReason::kNoRoute, packet.bytes());
    return;
  }
  // Every copy goes through a queue, which walks the tree without recursion.
  for (Port& out : in.device.ports) {
    if (!table[index][out.id.number] || &out == &in || out.id.number == 0) continue;
    Transit copy = packet.borrowed_copy();
    if (const auto reason = prepare_exit(out, in.id.number, copy)) {
      discard(out, *reason, copy.bytes());
    } else {
      enqueue(lane_of(out, copy.vl()), lane, copy);
    }
  }
}

/// Gives the packet its VL on the cable of `out`, or returns the reason why it may not use that
/// cable.
std::optional<DropReason> DataPlane::prepare_exit(const Port& out, std::uint8_t input,
                                                  Transit& packet) const {
  if (is_smp(packet)) return out.is_up() ? std::nullopt : std::optional{DropReason::kPortNotActive};
  if (out.info.state != PortState::kActive) return DropReason::kPortNotActive;
  if (packet.bytes().size() > size_of(out.info.neighbor_mtu) + wire::kMaxOverhead) {
    return DropReason::kOverMtu;
  }
  if (out.info.enforce_outbound && !may_leave(out, packet.headers.bth.pkey)) {
    return DropReason::kPartitionEnforced;
  }
  const Vl vl = out.vl_for(packet.headers.lrh.sl, input);
  if (vl.value >= out.operational_vls()) return DropReason::kBadVl;
  packet.headers.lrh.vl = vl;
  return std::nullopt;
}

void DataPlane::deliver(Port& arrival, VirtualLane* lane, Transit& packet) {
  // Only a host can refuse a packet, and a host's packets always arrive on a data VL.
  if (lane == nullptr || packet.headers.bth.dest_qp.is_management()) {
    hand_over(arrival, packet);
  } else if (!lane->undelivered.empty() || !hand_over(arrival, packet)) {
    store(lane->undelivered, lane, packet);
  }
}

/// Passes a packet to the management QPs or to the host. Returns false if the host has no room.
bool DataPlane::hand_over(Port& arrival, const Transit& packet) {
  const Qpn qpn = packet.headers.bth.dest_qp;
  std::optional<DropReason> reason;
  if (is_smp(packet) != (qpn == kSmiQpn)) {
    reason = DropReason::kBadVl;
  } else if (qpn.is_management()) {
    reason = management_.receive(arrival, packet.bytes());
  } else if (arrival.device.spec.kind != DeviceKind::kAdapter) {
    reason = DropReason::kNoSuchQp;
  } else {
    return hosts_.deliver(arrival.id, packet.headers, packet.bytes());
  }
  if (reason) drop(arrival.end_port(), *reason, packet.bytes());
  return true;
}

bool DataPlane::loop_back(Port& port, Transit& packet) {
  if (!hand_over(port, packet)) return false;
  ++port.counters.loopback_packets;
  if (tap_ != nullptr) tap_->on_loopback(now_, port.id, packet.bytes());
  return true;
}

}  // namespace ibemu::fabric
