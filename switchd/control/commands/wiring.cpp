// The fabric as a picture needs it: what never changes, and a short reading of what does.
#include <nlohmann/json.hpp>
#include <numeric>

#include "switchd/control/commands/commands.h"
#include "switchd/control/commands/format.h"
#include "switchd/daemon.h"
#include "topology/load.h"

namespace ibemu::switchd::commands {
namespace {

using ipc::Json;

const char* name_of(DeviceKind kind) {
  if (kind == DeviceKind::kAdapter) return "adapter";
  return kind == DeviceKind::kSwitch ? "switch" : "router";
}

Json describe_devices(Daemon& daemon) {
  const Topology& topology = daemon.fabric().topology();
  Json devices = Json::array();
  for (const DeviceSpec& device : topology.devices) {
    const bool has_site = daemon.site() != nullptr;
    devices.push_back(
        {{"name", device.name},
         {"kind", name_of(device.kind)},
         {"description", device.description},
         {"guid", hexadecimal(device.guid)},
         {"node", nullptr},
         {"site", has_site ? Json(topology.site_plan.sites.at(device.site).name) : Json()}});
  }
  for (const NodeSpec& node : topology.nodes) {
    for (const DeviceId adapter : node.adapters) devices[adapter]["node"] = node.name;
  }
  return devices;
}

bool is_stalled(const fabric::Fabric& fabric, PortId port) {
  for (Vl vl; vl.value < kMaxDataVls; ++vl.value) {
    const auto starvation = fabric.starvation({port, vl});
    if (starvation && starvation->has_packets) return true;
  }
  return false;
}

constexpr std::array kColumns{"name",          "state",       "lid",        "lmc",
                              "width",         "speed",       "xmit_bytes", "xmit_data_packets",
                              "credit_stalls", "credit_wait", "stalled",    "dropped"};

/// In the order of kColumns.
Json row_of(Daemon& daemon, PortId port) {
  const fabric::Fabric& fabric = daemon.fabric();
  const PortAttributes attributes = fabric.attributes(port);
  const fabric::PortCounters counters = counters_of(daemon, port);
  return {name_of(fabric.topology(), port),
          name_of(attributes.state),
          attributes.lid.value,
          attributes.lmc,
          width_text(attributes.width),
          name_of(attributes.speed),
          counters.xmit_bytes,
          counters.xmit_data_packets,
          counters.credit_stalls,
          in_seconds(counters.credit_wait),
          is_stalled(fabric, port),
          std::reduce(counters.drops.counts.begin(), counters.drops.counts.end())};
}

}  // namespace

void wiring(Request& request) {
  const Topology& topology = request.daemon().fabric().topology();
  Json cables = Json::array();
  for (const CableSpec& cable : topology.cables) {
    cables.push_back(
        Json::array({name_of(topology, cable.a.port), name_of(topology, cable.b.port)}));
  }
  request.reply({{"devices", describe_devices(request.daemon())}, {"cables", std::move(cables)}});
}

void ports(Request& request) {
  const fabric::Fabric& fabric = request.daemon().fabric();
  Json rows = Json::array();
  for (const CableSpec& cable : fabric.topology().cables) {
    for (const PortId port : {cable.a.port, cable.b.port}) {
      if (fabric.is_local(port.device)) rows.push_back(row_of(request.daemon(), port));
    }
  }
  request.reply({{"columns", kColumns}, {"rows", std::move(rows)}});
}

}  // namespace ibemu::switchd::commands
