// The part of DataPlane that moves packets and flow control across a cable, and brings links up and
// down.
#include "fabric/data/data_plane.h"
#include "fabric/data/negotiation.h"

namespace ibemu::fabric {
namespace {

/// This is 65,536 symbol times at SDR, the longest that hardware goes without a flow-control
/// packet.
constexpr Duration kRefreshPeriod{262'144};

constexpr unsigned kEventBudget = 4096;
constexpr std::uint8_t kRepeatsOnTrunk = 2;

Duration sending_time(const Port& port, std::size_t size) {
  const std::uint64_t bits = 8 * (size + wire::kVcrcSize);
  return Duration{divide_rounding_up(bits * 1000, data_rate_mbps(port.info.width, port.speed()))};
}

bool peer_is_up_to_date(const VirtualLane& lane) {
  if (lane.port.trunk) return lane.repeats_left == 0;
  return lane.peer->credit.fccl() == lane.buffer.fccl() &&
         lane.peer->buffer.abr() == lane.credit.fctbs();
}

}  // namespace

/// Sends a packet on the cable of `out`; every packet leaves a port here. Returns true if it is at
/// the other end now, and false if pacing has scheduled its arrival.
bool DataPlane::transmit(Port& out, Transit& packet) {
  PortCounters& counters = out.counters;
  ++counters.xmit_packets;
  counters.xmit_bytes += packet.bytes().size();
  if (tap_ != nullptr) show_to_tap(out, packet);
  // VL15 has no credits. Nor is it paced, so a slowed-down subnet comes up as fast as any.
  if (packet.vl() == kManagementVl) return true;

  counters.xmit_data_packets += packet.headers.bth.dest_qp.is_management() ? 0 : 1;
  counters.xmit_multicast_packets += packet.is_multicast() ? 1 : 0;
  VirtualLane& lane = *out.lanes[packet.vl().value];
  lane.credit.spend(packet.blocks());
  lane.starved_since.reset();
  if (!time_scale_) return true;
  schedule_arrival(out, packet);
  return false;
}

void DataPlane::show_to_tap(const Port& out, const Transit& packet) {
  std::array<std::uint8_t, wire::kMaxPacketSize> room;
  tap_->on_packet(now_, out.id, packet.bytes_on_cable(room));
}

void DataPlane::schedule_arrival(Port& out, Transit& packet) {
  out.busy_until = cable_time_ + scaled(sending_time(out, packet.bytes().size()));
  events_.emplace(out.busy_until, Event{&out, out.trainings, std::monostate{}});
  packet.own_bytes(pool_);
  events_.emplace(out.busy_until + scaled(out.cable_delay),
                  Event{&out, out.trainings, std::move(packet)});
}

/// Runs the events that are due, in order and each at its own time, so that a late call costs the
/// cables none of their rate. Returns false if the budget ran out first.
bool DataPlane::run_events() {
  for (unsigned budget = kEventBudget; !events_.empty() && events_.begin()->first <= now_;
       --budget) {
    if (budget == 0) return false;
    auto event = events_.extract(events_.begin());
    cable_time_ = std::max(cable_time_, event.key());
    run(event.mapped());
    serve_ready_ports();
  }
  cable_time_ = now_;
  return true;
}

void DataPlane::run(Event& event) {
  Port& in = *event.from->peer;
  const bool same_link = event.trainings == event.from->trainings;
  if (auto* packet = std::get_if<Transit>(&event.content)) {
    if (same_link) {
      carry(receive(in, *packet), *packet);
    } else {
      discard(*event.from, DropReason::kPortNotActive, packet->bytes());
    }
  } else if (const auto* credit = std::get_if<wire::FlowControl>(&event.content)) {
    if (same_link) receive_flow_control(in, *credit);
  } else if (std::holds_alternative<Release>(event.content)) {
    release(*event.from, cable_time_);
  } else {
    wake(*event.from);
  }
}

VirtualLane& DataPlane::open_lane(Port& port, Vl vl) {
  VirtualLane& near = *(port.lanes[vl.value] = std::make_unique<VirtualLane>(port, vl, pool_));
  VirtualLane& far =
      *(port.peer->lanes[vl.value] = std::make_unique<VirtualLane>(*port.peer, vl, pool_));
  near.peer = &far;
  far.peer = &near;
  if (port.trunk) return near;
  // Hardware would have exchanged these when the link came up, so they take no time now.
  receive_flow_control(far.port, announce_credit(near));
  receive_flow_control(near.port, announce_credit(far));
  return near;
}

/// Is called when the lane's buffer has changed. It tells the peer at once if that may be waiting
/// for credit, and otherwise at the next refresh.
void DataPlane::report_credit(VirtualLane& lane) {
  if (!lane.port.is_up()) return;
  if (reports_every_packet_ ? lane.buffer.has_unadvertised_credit()
                            : lane.buffer.must_advertise_now()) {
    send_flow_control(lane);
  }
  list_as_stale(lane);
}

wire::FlowControl DataPlane::announce_credit(VirtualLane& lane) {
  using Op = wire::FlowControl::Op;
  // Packets that a fault holds on their way to another site have not reached that site's buffer, so
  // they are left out of FCTBS.
  const unsigned held = lane.port.trunk ? lane.peer->buffer.occupied() : 0;
  const wire::FlowControl packet{
      .op = lane.port.info.state == PortState::kInit ? Op::kInit : Op::kNormal,
      .fctbs = static_cast<std::uint16_t>((lane.credit.fctbs() - held) & wire::kCreditCounterMask),
      .vl = lane.vl,
      .fccl = lane.buffer.advertise()};
  if (tap_ != nullptr) tap_->on_flow_control(now_, lane.port.id, packet);
  return packet;
}

/// Every flow-control packet of a working link leaves a port here.
void DataPlane::send_flow_control(VirtualLane& lane) {
  Port& out = lane.port;
  const wire::FlowControl packet = announce_credit(lane);
  if (out.peer->interference && loses_flow_control(*out.peer, lane.vl)) {
    list_as_stale(lane);
  } else if (time_scale_) {
    // Its FCTBS counts the packet that is being sent, so it must not overtake that one.
    events_.emplace(std::max(cable_time_, out.busy_until) + scaled(out.cable_delay),
                    Event{&out, out.trainings, packet});
  } else {
    receive_flow_control(*out.peer, packet);
  }
}

void DataPlane::receive_flow_control(Port& in, const wire::FlowControl& packet) {
  if (in.device.is_remote) return trunks_->send(in.peer->id, packet);
  VirtualLane& lane = *in.lanes[packet.vl.value];
  lane.credit.set_limit(packet.fccl);
  if (lane.buffer.abr() != packet.fctbs) {
    lane.buffer.synchronise(packet.fctbs);
    list_as_stale(lane);
  }
  if (lane.available_credit() < lane.wanted_blocks) return;
  if (lane.wanted_blocks > 0 || lane.available_credit() >= kLargestPacketBlocks)
    lane.starved_since.reset();
  end_stall(lane);
  if (!lane.queue.empty()) wake(in);
}

void DataPlane::list_as_stale(VirtualLane& lane) {
  lane.repeats_left = kRepeatsOnTrunk;
  if (lane.listed_as_stale) return;
  lane.listed_as_stale = true;
  if (stale_.empty()) next_refresh_ = now_ + kRefreshPeriod;
  stale_.push_back(&lane);
}

/// Hardware repeats its flow-control packets for ever. These stop once the peer is up to date, so
/// that an idle fabric has no timer.
void DataPlane::refresh_stale_lanes() {
  const auto settled = [](const VirtualLane& lane) {
    return !lane.port.is_up() || peer_is_up_to_date(lane);
  };
  // NOLINTNEXTLINE(modernize-loop-convert): a packet can add its receiver to the list.
  for (std::size_t i = 0, count = stale_.size(); i < count; ++i) {
    VirtualLane& lane = *stale_[i];
    if (settled(lane)) continue;
    if (lane.port.trunk) --lane.repeats_left;
    send_flow_control(lane);
  }
  std::erase_if(stale_, [&](VirtualLane* lane) {
    lane->listed_as_stale = !settled(*lane);
    return !lane->listed_as_stale;
  });
  next_refresh_ = now_ + std::max(kRefreshPeriod, scaled(kRefreshPeriod));
}

void DataPlane::begin_stall(VirtualLane& lane, unsigned blocks) {
  if (std::exchange(lane.wanted_blocks, blocks) > 0) return;
  lane.stalled_since = now_;
  if (!lane.starved_since) lane.starved_since = now_;
  ++lane.port.counters.credit_stalls;
  if (lane.port.interference) count_injected_stall(lane);
}

void DataPlane::end_stall(VirtualLane& lane) {
  if (std::exchange(lane.wanted_blocks, 0) == 0) return;
  lane.port.counters.credit_wait += now_ - lane.stalled_since;
}

void DataPlane::retrain(Instant now, Port& port) {
  now_ = now;
  if (port.device.is_remote) return;
  if (port.trunk) return retrain_trunk(port);
  if (port.peer == nullptr) {
    reconfigured(port);
    return;
  }
  const std::array ends{&port, port.peer};
  const bool was_up = port.is_up();
  for (Port* end : ends) {
    if (was_up) take_down(*end);
  }
  if (port.can_train() && port.peer->can_train() && negotiate(port, *port.peer) &&
      negotiate(*port.peer, port)) {
    for (Port* end : ends) bring_up(*end);
    for (Port* end : ends) {
      for (const auto& lane : end->lanes) {
        if (lane) send_flow_control(*lane);
      }
    }
  }
  for (Port* end : ends) {
    reconfigured(*end);
    if (was_up || end->is_up()) management_.link_changed(now, *end);
  }
}

void DataPlane::bring_up(Port& port) {
  port.info.state = PortState::kInit;
  port.info.physical_state = PhysicalState::kLinkUp;
  port.info.neighbor_mtu = std::min(port.info.neighbor_mtu, port.peer->info.mtu_cap);
}

void DataPlane::take_down(Port& port) {
  port.info.state = PortState::kDown;
  if (port.info.physical_state != PhysicalState::kDisabled) {
    port.info.physical_state = PhysicalState::kPolling;
  }
  note_new_tables();
  ++port.trainings;
  ++port.counters.link_downs;
  release(port, Instant::max());
  for (const auto& lane : port.lanes) {
    if (!lane) continue;
    while (!lane->queue.empty()) discard(port, DropReason::kPortNotActive, dequeue(*lane).bytes());
    end_stall(*lane);
    lane->starved_since.reset();
    lane->credit = {};
    lane->buffer.restart();
    lane->expired_in_a_row = 0;
    lane->discarding_until = {};
  }
}

}  // namespace ibemu::fabric
