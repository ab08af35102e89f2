// Looks inside switches and adapters.
#include <nlohmann/json.hpp>
#include <numeric>
#include <ranges>

#include "os/clock.h"
#include "switchd/control/commands/commands.h"
#include "switchd/control/commands/format.h"
#include "switchd/daemon.h"
#include "topology/load.h"
#include "transport/base/names.h"

namespace ibemu::switchd::commands {
namespace {

using ipc::Json;

/// Those that the argument "device" names, or without it all. Other sites' are left to them.
std::vector<DeviceId> chosen_devices(const Request& request) {
  const fabric::Fabric& fabric = request.daemon().fabric();
  std::vector<DeviceId> devices(fabric.topology().devices.size());
  std::iota(devices.begin(), devices.end(), 0);
  if (request.has("device")) devices = find_devices(fabric.topology(), request.text("device"));
  std::erase_if(devices, [&](DeviceId device) { return !fabric.is_local(device); });
  return devices;
}

Json describe(const Topology& topology, const fabric::Starvation& starvation) {
  const std::optional<fabric::VirtualLaneId>& next = starvation.waits_for;
  return {{"seconds", in_seconds(os::now() - starvation.since)},
          {"withheld", starvation.is_withheld},
          {"host_is_full", starvation.host_is_full},
          {"waits_for",
           next ? Json{{"port", name_of(topology, next->port)}, {"vl", next->vl.value}} : Json()}};
}

Json describe(const fabric::Fabric& fabric, PortId port, const fabric::VirtualLaneReading& lane) {
  const Topology& topology = fabric.topology();
  const bool is_stalled = lane.starvation && lane.starvation->has_packets;
  return {{"port", name_of(topology, port)},
          {"peer", name_of(topology, *fabric.peer(port))},
          {"vl", lane.vl.value},
          {"used", lane.is_used},
          {"credit", lane.credit},
          {"full_credit", lane.full_credit},
          {"queued", lane.queued},
          {"stall", is_stalled ? describe(topology, *lane.starvation) : Json()}};
}

Json describe(const ipc::QpSummary& qp) {
  const auto if_set = [](auto number) { return number != 0 ? Json(number) : Json(); };
  // The process wrote these, and a number that is no enumerator must not become one.
  const bool has_state = qp.state <= IBV_QPS_ERR;
  return {{"number", qp.number.value},
          {"type", transport::name_of(static_cast<ibv_qp_type>(qp.type))},
          {"state",
           transport::name_of(has_state ? static_cast<ibv_qp_state>(qp.state) : IBV_QPS_UNKNOWN)},
          {"port", if_set(qp.port)},
          {"peer_lid", if_set(qp.peer_lid.value)},
          {"peer_qp", if_set(qp.peer_qp.value)},
          {"sends_outstanding", qp.sends_outstanding},
          {"receives_posted", qp.receives_posted}};
}

Json describe(const Topology& topology, const Process& process, std::uint32_t limit) {
  const std::vector<ipc::QpSummary> table = process.queue_pair_table();
  Json listed = Json::array();
  for (const ipc::QpSummary& qp : table | std::views::take(limit)) listed.push_back(describe(qp));
  return {{"device", topology.devices[process.adapter()].name},
          {"pid", process.program()->pid},
          {"program", process.program()->name},
          {"count", table.size()},
          {"queue_pairs", std::move(listed)}};
}

}  // namespace

void queue_pairs(Request& request) {
  Daemon& daemon = request.daemon();
  const auto limit = request.has("limit") ? request.number("limit", UINT32_MAX) : UINT32_MAX;
  Json processes = Json::array();
  for (const DeviceId device : chosen_devices(request)) {
    const NodeAdapter* adapter = daemon.adapters().find(device);
    if (adapter == nullptr) continue;
    for (const Process* process : adapter->processes()) {
      if (!process->has_hung_up())
        processes.push_back(describe(daemon.fabric().topology(), *process, limit));
    }
  }
  request.reply({{"processes", std::move(processes)}});
}

void credits(Request& request) {
  const fabric::Fabric& fabric = request.daemon().fabric();
  const bool wants_idle_lanes = request.has("device");
  Json lanes = Json::array();
  for (const PortId port : ports_of(fabric.topology(), chosen_devices(request))) {
    for (const fabric::VirtualLaneReading& lane : fabric.read_lanes(port)) {
      if (wants_idle_lanes || lane.is_used || lane.credit != lane.full_credit)
        lanes.push_back(describe(fabric, port, lane));
    }
  }
  request.reply({{"lanes", std::move(lanes)}});
}

void forwarding_table(Request& request) {
  const fabric::Fabric& fabric = request.daemon().fabric();
  const DeviceId device = find_devices(fabric.topology(), request.text("switch")).front();
  if (const DeviceSpec& spec = fabric.topology().devices[device];
      spec.kind != DeviceKind::kSwitch) {
    throw os::Error(EINVAL, spec.name + " is not a switch, and has no forwarding table");
  }
  Json entries = Json::array();
  for (const fabric::ForwardingEntry& entry : fabric.forwarding_table(device)) {
    entries.push_back({{"lid", entry.lid.value}, {"port", entry.port}, {"choices", entry.choices}});
  }
  request.reply({{"entries", std::move(entries)}});
}

}  // namespace ibemu::switchd::commands
