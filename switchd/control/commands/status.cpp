#include <unistd.h>

#include <nlohmann/json.hpp>

#include "fabric/cm/rdma_id.h"
#include "switchd/control/commands/commands.h"
#include "switchd/control/commands/format.h"
#include "switchd/daemon.h"
#include "switchd/sites/site.h"
#include "topology/load.h"

namespace ibemu::switchd::commands {
namespace {

using ipc::Json;

Json describe(const fabric::PortCounters& counters) {
  return {{"xmit_packets", counters.xmit_packets},
          {"xmit_bytes", counters.xmit_bytes},
          {"xmit_data_packets", counters.xmit_data_packets},
          {"rcv_packets", counters.rcv_packets},
          {"rcv_bytes", counters.rcv_bytes},
          {"rcv_data_packets", counters.rcv_data_packets},
          {"loopback_packets", counters.loopback_packets},
          {"credit_stalls", counters.credit_stalls}};
}

/// A count for each reason that has occurred.
template <typename Reason>
Json by_reason(std::span<const std::uint64_t> counts) {
  Json reasons = Json::object();
  for (std::size_t index = 0; index < counts.size(); ++index) {
    if (counts[index] != 0)
      reasons[std::string(name_of(static_cast<Reason>(index)))] = counts[index];
  }
  return reasons;
}

Json describe_port(Daemon& daemon, PortId port) {
  const fabric::Fabric& fabric = daemon.fabric();
  const PortAttributes attributes = fabric.attributes(port);
  const std::optional<PortId> peer = fabric.peer(port);
  const fabric::PortCounters counters = counters_of(daemon, port);
  return {{"name", name_of(fabric.topology(), port)},
          {"number", port.number},
          {"peer", peer ? Json(name_of(fabric.topology(), *peer)) : Json()},
          {"state", name_of(attributes.state)},
          {"physical_state", name_of(attributes.physical_state)},
          {"lid", attributes.lid.value},
          {"width", width_text(attributes.width)},
          {"speed", name_of(attributes.speed)},
          {"counters", describe(counters)},
          {"drops", by_reason<DropReason>(counters.drops.counts)}};
}

Json describe_device(Daemon& daemon, DeviceId device, const std::string& name) {
  const DeviceSpec& spec = daemon.fabric().topology().devices[device];
  Json ports = Json::array();
  for (unsigned number = 1; number <= spec.port_count; ++number) {
    ports.push_back(describe_port(daemon, {device, static_cast<std::uint8_t>(number)}));
  }
  return {{"name", name},
          {"description", spec.description},
          {"guid", hexadecimal(spec.guid)},
          {"ports", std::move(ports)}};
}

Json describe_processes(const NodeAdapter* adapter) {
  Json processes = Json::array();
  if (adapter == nullptr) return processes;
  for (const Process* process : adapter->processes()) {
    if (process->has_hung_up()) continue;
    processes.push_back({{"pid", process->program()->pid},
                         {"program", process->program()->name},
                         {"queue_pairs", process->queue_pairs()}});
  }
  return processes;
}

Json describe_node(Daemon& daemon, const NodeSpec& node) {
  Json adapters = Json::array();
  for (const DeviceId device : node.adapters) {
    Json adapter = describe_device(daemon, device, adapter_name(adapters.size()));
    adapter["processes"] = describe_processes(daemon.adapters().find(device));
    adapters.push_back(std::move(adapter));
  }
  return {{"name", node.name}, {"adapters", std::move(adapters)}};
}

const char* name_of(fabric::cm::PortSpace space) {
  using enum fabric::cm::PortSpace;
  if (space == kTcp) return "tcp";
  if (space == kUdp) return "udp";
  return space == kIb ? "ib" : "ipoib";
}

Json describe_listeners(Daemon& daemon) {
  Json listeners = Json::array();
  for (const fabric::cm::RdmaId* id : daemon.rdma_cm().manager().listeners()) {
    const fabric::cm::SocketAddress& address = id->addresses().source;
    listeners.push_back(
        {{"node", daemon.fabric().topology().nodes[id->origin().node].name},
         {"port_space", name_of(id->space())},
         {"address", address.is_ib() ? to_string(address.gid) : to_string(address.ip)},
         {"port", address.port}});
  }
  return listeners;
}

Json describe(const fabric::Fabric& fabric, const sites::TrunkEnd& end) {
  const trunk::Status status = end.status();
  return {{"port", name_of(fabric.topology(), end.port())},
          {"peer", name_of(fabric.topology(), *fabric.peer(end.port()))},
          {"medium", status.medium},
          {"connected", status.is_up},
          {"cause", status.is_up ? Json() : Json(status.cause)},
          {"downs", status.downs},
          {"discards", by_reason<trunk::Discard>(status.discards.counts)}};
}

Json describe(const Bypasses::Summary& lanes) {
  return {{"enabled", lanes.obstacle.empty()},
          {"reason", lanes.obstacle.empty() ? Json() : Json(lanes.obstacle)},
          {"lanes", lanes.in_use},
          {"memory", lanes.memory},
          {"memory_cap", lanes.memory_cap},
          {"lanes_opened", lanes.entered},
          {"packets", lanes.packets}};
}

Json describe_trunks(Daemon& daemon) {
  Json trunks = Json::array();
  if (daemon.site() == nullptr) return trunks;
  for (const sites::TrunkEnd& end : daemon.site()->trunks())
    trunks.push_back(describe(daemon.fabric(), end));
  return trunks;
}

Json describe_nodes(Daemon& daemon) {
  Json nodes = Json::array();
  for (const NodeSpec& node : daemon.fabric().topology().nodes) {
    if (daemon.fabric().is_local(node.adapters.front()))
      nodes.push_back(describe_node(daemon, node));
  }
  return nodes;
}

Json describe_switches(Daemon& daemon) {
  const Topology& topology = daemon.fabric().topology();
  Json switches = Json::array();
  for (DeviceId device = 0; device < topology.devices.size(); ++device) {
    if (topology.devices[device].kind != DeviceKind::kSwitch || !daemon.fabric().is_local(device))
      continue;
    switches.push_back(describe_device(daemon, device, topology.devices[device].name));
  }
  return switches;
}

}  // namespace

fabric::PortCounters counters_of(Daemon& daemon, PortId port) {
  fabric::PortCounters counters = daemon.fabric().counters(port);
  if (const NodeAdapter* adapter = daemon.adapters().find(port.device)) {
    counters.drops += adapter->drops(port.number);
  }
  return counters;
}

void traffic(Request& request) {
  request.daemon().forwarder().flush();
  const fabric::Fabric& fabric = request.daemon().fabric();
  std::uint64_t packets = 0;
  std::uint64_t bytes = 0;
  for (const NodeSpec& node : fabric.topology().nodes) {
    for (const DeviceId device : node.adapters) {
      if (!fabric.is_local(device)) continue;
      if (const NodeAdapter* adapter = request.daemon().adapters().find(device))
        bytes += adapter->payload_bytes();
      for (std::uint8_t port = 1; port <= fabric.topology().devices[device].port_count; ++port) {
        packets += fabric.counters({device, port}).rcv_data_packets;
      }
    }
  }
  request.reply({{"data_packets", packets}, {"payload_bytes", bytes}});
}

void status(Request& request) {
  Daemon& daemon = request.daemon();
  const bool is_brief = request.flag("brief");
  request.reply({{"fabric",
                  {{"name", daemon.directory().label()},
                   {"directory", daemon.directory().path()},
                   {"pid", getpid()},
                   {"release", IBEMU_VERSION},
                   {"topology", daemon.settings().topology},
                   {"sm", daemon.settings().subnet_manager ? "builtin" : "none"},
                   {"site", daemon.site() != nullptr ? Json(daemon.site()->name()) : Json()},
                   {"transient", daemon.settings().transient}}},
                 {"nodes", is_brief ? Json::array() : describe_nodes(daemon)},
                 {"switches", is_brief ? Json::array() : describe_switches(daemon)},
                 {"cut_through", describe(daemon.bypasses().summary())},
                 {"trunks", describe_trunks(daemon)},
                 {"listeners", describe_listeners(daemon)},
                 {"warnings", daemon.warnings().latest()}});
}

}  // namespace ibemu::switchd::commands
