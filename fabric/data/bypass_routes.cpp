// The part of DataPlane that finds the routes on which hosts may bypass it, and accounts for them.
#include "fabric/data/data_plane.h"
#include "fabric/data/table_audit.h"
#include "topology/limits.h"

namespace ibemu::fabric {

std::string_view DataPlane::obstacle_to_bypass() {
  if (tap_ != nullptr) return "a capture is running";
  if (time_scale_) return "the links are paced";
  if (!table_obstacle_) {
    table_obstacle_ = routes_adaptively(devices_) ? "routing is adaptive"
                      : has_credit_loop(devices_) ? "the routes have a credit loop"
                                                  : "";
  }
  return *table_obstacle_;
}

void DataPlane::note_new_tables() {
  table_obstacle_.reset();
  hosts_.bypass_routes_ended();
}

/// Puts the flow's largest packet through the checks that each port on its route would make.
std::optional<BypassRoute> DataPlane::find_bypass_route(Port& from, const Flow& flow) {
  if (!flow.dlid.is_unicast() || flow.sl.value >= kSlCount || flow.mtu > Mtu::k4096) return {};
  static constexpr std::array<std::uint8_t, wire::kMaxPacketSize> kFiller{};
  Transit probe{{.lrh = {.sl = flow.sl, .dlid = flow.dlid}, .bth = {.pkey = flow.pkey}},
                Bytes{kFiller}.first(size_of(flow.mtu) + wire::kMaxOverhead)};
  if (prepare_exit(from, 0, probe)) return {};
  BypassRoute bypass{.flow = flow, .arrival = from.id, .arrival_vl = probe.vl()};
  if (from.owns(flow.dlid)) return bypass;

  for (Port* out = &from; out->arbiter.serves(probe.vl()) && bypass.exits.size() <= kMaxHops;) {
    Port& in = *out->peer;
    if (in.device.is_remote || in.info.state != PortState::kActive || check_arrival(in, probe))
      break;
    bypass.exits.push_back(out->id);
    bypass.arrival = in.id;
    bypass.arrival_vl = probe.vl();
    if (!in.device.is_switch()) return in.owns(flow.dlid) ? std::optional{bypass} : std::nullopt;
    out = route(in, probe);
    if (out == nullptr || out->peer == nullptr || prepare_exit(*out, in.id.number, probe)) break;
  }
  return {};
}

bool DataPlane::holds_packets_before(PacketSerial serial, const BypassRoute& bypass) {
  const auto holds = [&](const PacketQueue& queue) {
    return std::ranges::any_of(queue, [&](const Transit& packet) {
      const wire::Lrh& lrh = packet.headers.lrh;
      return packet.serial < serial && lrh.dlid == bypass.flow.dlid && lrh.sl == bypass.flow.sl;
    });
  };
  return std::ranges::any_of(bypass.exits, [&](PortId exit) {
    return std::ranges::any_of(port(exit).lanes, [&](const auto& lane) {
      return lane && (holds(lane->queue) || holds(lane->peer->undelivered));
    });
  });
}

void DataPlane::count(const BypassRoute& bypass, PacketTotals totals) {
  if (bypass.exits.empty()) port(bypass.arrival).counters.loopback_packets += totals.packets;
  for (const PortId exit : bypass.exits) {
    PortCounters& out = port(exit).counters;
    out.xmit_packets += totals.packets;
    out.xmit_data_packets += totals.packets;
    out.xmit_bytes += totals.bytes;
    PortCounters& in = port(exit).peer->counters;
    in.rcv_packets += totals.packets;
    in.rcv_data_packets += totals.packets;
    in.rcv_bytes += totals.bytes;
  }
}

}  // namespace ibemu::fabric
